"""Triaged cases, one JSON file each."""
