"""Follows the hands through a video, and keeps the frames in which they sign."""
