"""Torch modules and nothing else. This file stays empty, so that naming a builder imports no torch."""
