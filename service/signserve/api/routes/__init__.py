"""The endpoints outside `/v2`. Each module has a `router`, which `signserve.api.app` includes."""
