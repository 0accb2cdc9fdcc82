"""From a failure to a stored finding. `pipeline.py` has the steps in order."""
