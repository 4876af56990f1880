"""Manifests, versions and routing on disk."""
