"""The HTTP service, which is the only package that knows FastAPI. Start at `app`, then read `prediction`."""
