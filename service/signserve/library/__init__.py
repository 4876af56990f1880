"""The Python API, which `signserve` exports and the command line calls."""
