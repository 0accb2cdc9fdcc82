"""The frame that every `repro.py` shares."""

import json
import math
import signal
from pathlib import Path

from .. import oracles
from .target import Reproduction
from .verdicts import Failure

__all__ = ["FIND_ORACLES", "ORACLES", "ORACLE_VARIABLES", "indented", "script"]

PATIENCE = 3
"""A reproducer waits this many times longer than the search did, so that a slow machine is not taken for a hang."""

ORACLES = Path(oracles.__file__).parent
"""With this on `sys.path`, a reproducer can import `ptx`, `ttir` and `llvm`."""
ORACLE_VARIABLES = {"FENCEPOST_PTX": str(ORACLES)}
FIND_ORACLES = 'sys.path.append(os.environ.get("FENCEPOST_PTX") or subprocess.getoutput("fencepost ptx-path"))'

_FRAME = """\
# {title}
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import {imports}

{head}


if __name__ == "__main__":
    if "--child" in sys.argv:  # A crash or a hang is watched from the parent.
        signal.alarm({seconds})
        try:
            print("\\n" + attempt(), flush=True)
        except Exception as error:
            print(repr(error), "\\nunable", flush=True)
        os._exit(0)
    child = subprocess.run([sys.executable, __file__, "--child"], stdout=subprocess.PIPE)
    print(output := child.stdout.decode(errors="replace").strip() or f"ended with status {{child.returncode}}")
    seen = child.returncode or output.splitlines()[-1]
    sys.exit(1 if seen in [{symptom}] else 0 if seen in {right} else 125)
"""
_MEMORY_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT)  # Which one comes depends on the heap's layout.
_START_SECONDS = 2
_LEAST_SECONDS = 120  # unless the symptom is a hang
_TITLE_WIDTH = 116


def indented(text: str) -> str:
    return "".join(f"    {line}\n" if line else "\n" for line in text.splitlines())


def script(
    what: Reproduction,
    body: str,
    *,
    wrong: str,
    right: list[str],
    imports: set[str],
    variables: dict[str, str],
    by_word: bool = False,
) -> bytes:
    """`body` defines `attempt()`, which returns a word for what happened: `wrong`, one of `right`, or another.

    If the recorded symptom is a death or a hang, that takes the place of `wrong`, unless `by_word`.
    """
    seconds = math.ceil(PATIENCE * what.timeout) + _START_SECONDS
    head = body.strip("\n")
    if head.startswith("def"):
        head = "\n" + head
    if variables:
        assignments = ", ".join(f"{name}={json.dumps(value)}" for name, value in variables.items())
        head = f"os.environ.update({assignments})\n\n{head}"
    return _FRAME.format(
        title=ascii(" ".join(what.title.split()))[1:-1][:_TITLE_WIDTH],
        imports=", ".join(sorted(imports | {"os", "signal", "subprocess", "sys"})),
        head=head,
        seconds=seconds if what.failure.kind == "hang" and not by_word else max(seconds, _LEAST_SECONDS),
        symptom=_symptom(what.failure, wrong, by_word),
        right=json.dumps(right),
    ).encode()


def _symptom(failure: Failure, word: str, by_word: bool) -> str:
    """As Python source: the child's exit statuses, or its last word, that mean that the failure has shown."""
    exit_code = failure.outcome.exit_code
    if failure.kind == "hang" and not by_word:
        return "-signal.SIGALRM"
    if exit_code is None or by_word:
        return json.dumps(word)
    if failure.kind == "out-of-bounds" and failure.outcome.died_of(*_MEMORY_FAULTS):
        return ", ".join(f"-signal.{fault.name}" for fault in _MEMORY_FAULTS)
    if failure.outcome.died_of(*signal.Signals):
        return f"-signal.{signal.Signals(-exit_code).name}"
    return str(exit_code)
