"""Trains, calibrates and evaluates models. `trainer` is the place to start."""
