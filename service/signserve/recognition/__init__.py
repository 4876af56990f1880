"""Turns a picture, a clip or landmarks into a result, with one loaded model. `pipeline` is the place to start."""
