"""Runs the application under uvicorn, in one process or several."""
