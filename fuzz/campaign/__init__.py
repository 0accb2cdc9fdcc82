"""The commands that run many cases: a run with its jobs, `replay` and `bisect`. They emit the events of `events.py`."""
