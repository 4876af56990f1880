"""The CPU runtime: converts torch modules to OpenVINO models, caches them and runs them."""
