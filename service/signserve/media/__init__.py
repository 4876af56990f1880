"""Bytes to upright RGB frames, with their times."""
