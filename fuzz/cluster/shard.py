"""One shard, on a Dask worker. It is a run like any other, in a process and a folder of its own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

from ..runner.processes import Group

Files: TypeAlias = Mapping[str, bytes]
ORDER, SUMMARY, OUT, SEARCH = "order.json", "summary.json", "out", "search"


def write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
            raise ValueError(f"a shard cannot hold the file {name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def run_shard(files: Files, stop: str) -> Files:
    """The Dask task. `stop` names the event that ends it early. A campaign forks, which a task's thread must not."""
    from distributed import Event, get_worker

    with tempfile.TemporaryDirectory(prefix="fencepost-") as name, tempfile.TemporaryFile() as log:
        write(folder := Path(name), files)
        command, event = [sys.executable, "-m", __name__, str(get_worker().state.nthreads)], Event(stop)
        with Group(command, cwd=folder, stderr=log) as group:
            while group.process.poll() is None:
                if event.wait(0.5):
                    group.process.send_signal(signal.SIGTERM)
                    group.process.wait()
        if not (folder / SUMMARY).exists():
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode(errors="replace")[-300:] or "it was killed")
        made = [folder / SUMMARY, *(folder / OUT).glob("[!.]*/**/*"), *(folder / SEARCH).glob("*.json")]
        return {str(each.relative_to(folder)): each.read_bytes() for each in made if each.is_file()}


def _main(threads: int) -> int:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from ..cli.common import conclude
    from ..cli.run import run_here
    from ..config.settings import Settings

    order = json.loads(Path(ORDER).read_bytes())
    settings = Settings.model_validate(order["settings"])
    settings = settings.overridden({"jobs": settings.jobs or threads})

    def work(summary, terminal) -> None:  # noqa: ANN001
        summary.seed = settings.seed
        run_here(settings, summary, terminal, order["claimed"])

    return conclude(work, Path(SUMMARY))


if __name__ == "__main__":
    sys.exit(_main(int(sys.argv[1])))
