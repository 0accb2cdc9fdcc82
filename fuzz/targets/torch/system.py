"""PyTorch as a system under test."""

from pathlib import Path

from ... import worker
from ...reproducer import ORACLE_VARIABLES
from ...target import DEVICE, System

VARIABLES = {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1", "TRITON_DEFAULT_FP_FUSION": "1"}
# Importing Inductor asks whether there is a GPU. The usual way of asking leaves CUDA unusable after a fork.
_FORK_SAFE = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}

TORCH_SYSTEM = System(
    name="torch",
    title="PyTorch",
    adapter=Path(worker.__file__).with_name("torch.py"),
    install="pip install torch, or pass --with torch",
    timeout=3.0,
    distribution="torch>=2.6",
    modules=("torch._inductor", "torch.utils._sympy", "torch._refs", "torch._meta_registrations"),
    imports=("numpy", "torch"),
    variables=VARIABLES | _FORK_SAFE | ORACLE_VARIABLES,
    options=(DEVICE,),
    companions=lambda installed: ("numpy", "setuptools", "packaging") if "torch" in installed else (),
    report_fields=lambda facts: {"Versions": f"{facts['release']} ({facts['commit']}) on {facts['platform']}"},
)
