import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from hypothesis import HealthCheck, settings

settings.register_profile(
    "fencepost", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("fencepost")
