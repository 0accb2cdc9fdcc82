"""Entry point, run by path: `python worker/__main__.py ADAPTER CONTROL_FD DRIVER_PID [ARGUMENT...]`.

With arguments, the adapter is not served but has a `main` of its own.

fencepost is not installed in the system's Python, so this folder is loaded as the package `fencepost_worker`.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    # The adapters must not shadow the systems that they are named after.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.machinery.ModuleSpec("fencepost_worker", None, is_package=True)
    spec.submodule_search_locations = [str(here), str(Path(sys.argv[1]).parent)]
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    adapter, control, driver = Path(sys.argv[1]).stem, int(sys.argv[2]), int(sys.argv[3])
    if sys.argv[4:]:
        importlib.import_module(f"fencepost_worker.{adapter}").main(control, driver, sys.argv[4:])
    else:
        importlib.import_module("fencepost_worker.server").main(adapter, control, driver)
