"""The pipeline, the ok/uncertain decision, and the set of loaded models."""
