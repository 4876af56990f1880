"""Searches for a network's options before it is trained, as two of the papers do."""
