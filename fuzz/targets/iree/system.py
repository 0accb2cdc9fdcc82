"""IREE as a system under test."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.version import Version

from ... import worker
from ...reproducer import ORACLE_VARIABLES
from ...target import DEVICE, Facts, System, release_order


def _companions(installed: Mapping[str, str]) -> Iterable[str]:
    """The runtime of the compiler's minor release. Z3 is for the reproducers that read LLVM IR."""
    if "iree-base-compiler" not in installed:
        return ()
    libraries = ("numpy", "onnx", "z3-solver")
    if "iree-base-runtime" in installed:
        return libraries
    version = Version(installed["iree-base-compiler"])
    return (f"iree-base-runtime=={version.major}.{version.minor}.*", *libraries)


def is_at_least(facts: Facts, release: str) -> bool:
    return release_order(facts["release"]) >= Version(release)


IREE = System(
    name="iree",
    title="IREE",
    adapter=Path(worker.__file__).with_name("iree.py"),
    install="pip install iree-base-compiler iree-base-runtime, or pass --with iree-base-compiler",
    timeout=30.0,
    distribution="iree-base-compiler>=3.0",
    library="libIREECompiler",
    variables=ORACLE_VARIABLES,
    options=(DEVICE,),
    companions=_companions,
    report_fields=lambda facts: {"Version information": f"{facts['release']} ({facts['commit']})"},
)
