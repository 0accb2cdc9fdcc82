"""The releases that are fuzzed, and those on which a defect counts as cured."""

NEWEST = {"ort": "onnxruntime==1.32.0", "triton": "triton==3.9.0", "torch": "torch==2.16.0"}
TUNING = {"ort": "onnxruntime==1.23.2", "triton": "triton==3.6.0", "torch": "torch==2.13.0"}
HELD_OUT = {"ort": "onnxruntime==1.25.0", "triton": "triton==3.5.1", "torch": "torch==2.11.0"}
"""No strategy, oracle or constant is to be changed for what a run finds in these."""
PASSES = 3  # in a row, for a cure. A failure that depends on the heap may pass once by chance.


def system_of(requirement: str) -> str:
    package = requirement.partition("==")[0]
    return next(name for name, newest in NEWEST.items() if newest.startswith(f"{package}=="))
