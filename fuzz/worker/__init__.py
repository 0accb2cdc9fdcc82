"""Runs inside the system's own Python (3.9 or later). Needs the standard library, NumPy and that system only."""
