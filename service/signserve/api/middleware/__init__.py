"""The ASGI middleware that every request passes. `signserve.api.app` sets its order."""
