"""The frame that every `repro.py` shares."""

import math
import signal
from pathlib import Path

from ... import oracles
from ..target import Reproduction
from .confirm import PATIENCE

ORACLES = Path(oracles.__file__).parent
"""With this on `sys.path`, a reproducer can import `ptx`, `ttir` and `llvm`."""
ORACLE_VARIABLES = {"FENCEPOST_PTX": str(ORACLES)}
FIND_ORACLES = 'sys.path.append(os.environ.get("FENCEPOST_PTX") or subprocess.getoutput("fencepost ptx-path"))'

_FRAME = """\
# {title}
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import {imports}

{variables}{body}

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
    sys.exit(1 if seen in {symptom} else 0 if seen in {right} else 125)
"""
_MEMORY_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT)  # Which one comes depends on the heap's layout.
_START_SECONDS = 2


def indented(text: str) -> str:
    return "".join(f"    {line}\n" for line in text.splitlines())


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
    code = what.failure.outcome.exit_code
    seconds = math.ceil(PATIENCE * what.timeout) + _START_SECONDS
    if what.failure.kind == "hang":
        symptom = "[-signal.SIGALRM]"
    elif code is None or by_word:
        symptom = repr([wrong])
    elif what.failure.kind == "out-of-bounds" and -code in _MEMORY_FAULTS:
        symptom = f"[{', '.join(f'-signal.{each.name}' for each in _MEMORY_FAULTS)}]"
    else:
        symptom = f"[-signal.{signal.Signals(-code).name}]" if -code in set(signal.Signals) else repr([code])
    assignments = ", ".join(f'{name}="{value}"' for name, value in variables.items())
    return _FRAME.format(
        title=ascii(" ".join(what.title.split()))[1:-1][:116],
        imports=", ".join(sorted(imports | {"os", "signal", "subprocess", "sys"})),
        body="\n" * (bool(variables) + body.lstrip().startswith("def")) + body.strip("\n") + "\n",
        seconds=seconds if what.failure.kind == "hang" else max(seconds, 120),
        variables=f"os.environ.update({assignments})\n" * bool(variables),
        symptom=symptom.replace("'", '"'),
        right=repr(right).replace("'", '"'),
    ).encode()
