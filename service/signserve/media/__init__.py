"""Decodes images and videos to upright RGB frames, with their times."""
