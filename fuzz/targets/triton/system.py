"""Triton as a system under test."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ... import worker
from ...reproducer import ORACLE_VARIABLES
from ...target import DEVICE, Facts, Option, System

VARIABLES = {"TRITON_DEFAULT_FP_FUSION": "1", "TRITON_INTERPRET": "0"}


def _companions(installed: Mapping[str, str]) -> Iterable[str]:
    """Some wheels import these without declaring them."""
    return ("numpy", "setuptools", "packaging") if any("triton" in name for name in installed) else ()


def _report_fields(setting: Facts) -> dict[str, str]:
    return {"Triton": setting["release"], "GPU": setting["provider"], "Platform": setting["platform"]}


TRITON = System(
    name="triton",
    title="Triton",
    adapter=Path(worker.__file__).with_name("triton.py"),
    install="install triton there, or pass --with triton",
    timeout=30.0,
    distribution="triton>=3.2",
    fragile=True,
    library="libtriton",
    modules=("triton.compiler.code_generator", "triton.language.core", "triton.language.semantic"),
    imports=("numpy", "triton"),
    variables=VARIABLES | ORACLE_VARIABLES,
    options=(
        DEVICE,
        Option("gpus", "The GPUs that triton-kernels compiles for, such as 90,gfx942. By default, all that it can."),
        Option("rewrite", "Fuzz your own Triton pass: a shell command from TTIR on stdin to TTIR on stdout."),
        Option(
            "setup", "A Python file to run in each Triton worker, such as one that loads your plugin.", names="file"
        ),
    ),
    companions=_companions,
    report_fields=_report_fields,
)
# The fork imports as `triton` too, but its releases and defects are its own.
XPU = replace(
    TRITON,
    distribution="triton-xpu>=3.3.0b1",
    name="xpu",
    title="Intel's Triton",
    install="pass --with triton-xpu==3.3.0b1, or --python with your build",
)
