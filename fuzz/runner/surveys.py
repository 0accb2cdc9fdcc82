"""What a target must learn from its system before it can draw, where that is too dear to ask at every start."""

import contextlib
import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import HarnessError
from ..observation import Observation, Request
from ..target import Facts
from ..verdicts import last_line
from ..worker import wire
from . import cache


def answers(request: Request, facts: Facts, adapter: Path, observe: Callable[[Request], Observation]) -> list[Any]:
    """The result of each input set that has one. They are cached for this build and this version of the adapter."""
    code = b"".join(path.read_bytes() for path in sorted(adapter.parent.rglob(f"{adapter.stem}*.py")))
    build = repr([facts.get(name) for name in ("release", "commit", "platform")]).encode()
    path = cache.cache_folder() / cache.SURVEYS / hashlib.sha256(request.digest + build + code).hexdigest()[:24]
    with contextlib.suppress(OSError, EOFError, wire.Garbled), path.open("rb") as file:
        return wire.read(file.read)
    (built,) = observe(request)
    results = [outcome.value for outcome in built.runs if outcome.status == "returned"]
    # A death would come again. Any other end may be by chance, and must not stay in the cache.
    failed = [outcome for outcome in built.runs if outcome.status not in ("returned", "died")]
    if failed or not results:
        cause = last_line((failed or built.runs)[0].message)
        raise HarnessError(f"the survey of this build failed ({cause}); name the other targets to run without it")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.", delete=False) as draft:
            draft.write(wire.encode(results))
        Path(draft.name).replace(path)
    return results
