"""How much TTIR that we did not write can `prove` prove?

Usage: `python benchmarks/prover_reach.py FOLDER [--seconds S]`, such as on `test/Triton` of Triton's sources.

Each function of each `.mlir` file is proved against a copy whose values and blocks have other names. A private function
is made public, to be proved by itself. `invalid.mlir` and `verify-*.mlir` hold IR that Triton rejects, and are counted
apart.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from fencepost.oracles import ttir
from fencepost.oracles.ttir.proofs import prove
from fencepost.oracles.ttir.reader import read_functions

_STRING_OR_NAME = re.compile(r'"(?:[^"\\\n]|\\.)*"|//[^\n]*|([%^])([\w$.-]+)')


def renamed(text: str) -> str:
    numbers: dict[str, int] = {}

    def other(found: re.Match[str]) -> str:
        return f"{found[1]}other{numbers.setdefault(found[0], len(numbers))}" if found[1] else found[0]

    return _STRING_OR_NAME.sub(other, text)


def outcomes(text: str, seconds: float) -> Iterator[tuple[str, str, str]]:
    """For each function of one piece of a file: its name, the result, and why."""
    text = re.sub(r"(tt\.func) private", r"\1", text)
    names = re.findall(r"^\s*(?:tt|func|llvm)\.func\b[^@\n]*@([\w$.]+)", text, re.MULTILINE)
    for name in names:
        try:
            proof = prove(read_functions(text), read_functions(renamed(text)), name, seconds=seconds)
        except ttir.Unreadable as refusal:
            yield name, "refused" if isinstance(refusal, ttir.Unmodelled) else "malformed", refusal.problem
        else:
            yield name, "proved by unrolling" if proof.bound else proof.result, proof.detail


def share(tally: Counter[str]) -> str:
    proved = tally["proved"] + tally["proved by unrolling"]
    return f"{proved} of {tally.total()} proved ({proved / max(1, tally.total()):.0%}): {dict(tally)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=30, help="for each function")
    options = parser.parse_args()
    valid = Counter[str]()
    invalid = Counter[str]()
    for path in sorted(options.folder.glob("*.mlir")):
        tally = invalid if path.name == "invalid.mlir" or path.name.startswith("verify-") else valid
        for piece in re.split(r"^// -----$", path.read_text(), flags=re.MULTILINE):
            for name, result, detail in outcomes(piece, options.seconds):
                tally[result] += 1
                if result != "proved" or detail:
                    print(f"{path.name} @{name}: {result}: {detail}", flush=True)
    print("Valid IR:", share(valid))
    print("IR that Triton rejects:", share(invalid))
    print("Both:", share(valid + invalid))


if __name__ == "__main__":
    main()
