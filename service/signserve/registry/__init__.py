"""The models that are loaded, and which version answers for each name. `store` covers what is on disk."""
