"""Reads clips and live streams, as fingerspelling or as whole signs."""
