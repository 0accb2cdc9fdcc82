"""ONNX Runtime as a system under test, and what differs between its releases."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.version import Version

from ... import worker
from ...identity import Signature
from ...target import Facts, Option, System, release_order
from .optimizers import BLOCKED_LAYOUT

# The first release that loads each opset. A later opset is refused with an ordinary error.
_OPSETS = {"1.15": 19, "1.17": 20, "1.18": 21, "1.21": 22, "1.23": 23, "1.24": 24}

_PROVIDERS = ("CPU", "CUDA", "WebGpu", "Tensorrt", "NvTensorRTRTX", "OpenVINO", "Dnnl", "Xnnpack", "MIGraphX", "QNN")

VARIABLES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "MALLOC_PERTURB_": "165",  # glibc then fills fresh memory, so an output left unwritten is wrong every time.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",  # Small blocks from its cache would not be filled.
}


def newest_opset(facts: Facts) -> int:
    release = release_order(facts["release"])
    return max([18, *(opset for first, opset in _OPSETS.items() if release >= Version(first))])


def vector_bits_needed(signature: Signature, facts: Facts) -> int | None:
    """ONNX Runtime chooses its kernels by the CPU, so a finding can record this width but cannot set it."""
    return facts.get("vector_bits") if BLOCKED_LAYOUT in signature.subject else None


def provider_named(name: str) -> str:
    """ONNX Runtime's spelling of a provider, without the suffix, as far as it is known without asking a worker."""
    name = re.sub(r"(?i)ExecutionProvider$", "", name)
    return next((known for known in _PROVIDERS if known.lower() == name.lower()), name)


def provider_problem(facts: Facts, provider: str) -> str | None:
    if provider not in facts["providers"]:
        return f"the provider {provider} is not installed; this ONNX Runtime has {', '.join(facts['providers'])}"
    problem = facts["providers"][provider]
    return f"the provider {provider} does not work here: {problem}" if problem else None


def _companions(installed: Mapping[str, str]) -> Iterable[str]:
    for name, version in installed.items():
        if name.startswith("onnxruntime") and "-ep-" not in name:
            yield from ("onnx", "numpy<2" if release_order(version) < Version("1.19") else "numpy")
            if "ml-dtypes" not in installed:  # onnx needs it, and this release adds a second to every confirmation.
                yield "ml-dtypes!=0.7.0"


def _report_fields(environment: Facts) -> dict[str, str]:
    return {
        "Platform and architecture": environment["platform"],
        "ONNX Runtime version or commit ID": f"{environment['release']} ({environment['commit'] or 'commit unknown'})",
        "ONNX Runtime API": "Python",
        "Execution provider": environment["provider"],
    }


ORT = System(
    name="ort",
    title="ONNX Runtime",
    adapter=Path(worker.__file__).with_name("ort.py"),
    install="install onnxruntime there, or pass --with onnxruntime",
    timeout=1.0,
    distribution="onnxruntime>=1.20.1",
    library="onnxruntime_pybind11_state",
    imports=("numpy", "onnxruntime", "onnx.parser"),
    variables=VARIABLES,
    companions=_companions,
    security_contact="https://msrc.microsoft.com/create-report",
    report_fields=_report_fields,
    options=(
        Option("provider", "ONNX Runtime's execution provider: CPU (default), CUDA, WebGPU or any other installed."),
    ),
)
