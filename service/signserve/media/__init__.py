"""Bytes to upright RGB frames."""
