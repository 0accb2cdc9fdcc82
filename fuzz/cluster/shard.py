"""One shard, on a Dask worker. It is a run like any other, in a process and a folder of its own."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel

from ..campaign import summary_file
from ..campaign.events import Reporter
from ..campaign.run import run
from ..campaign.summary import Summary
from ..config.assembly import plan_of
from ..config.settings import Settings
from ..errors import FencepostError
from ..findings import files, kept
from ..runner.processes import Group
from ..verdicts import Kind

Files: TypeAlias = Mapping[str, bytes]

# In a shard's folder.
ORDER = "order.json"
SUMMARY = "summary.json"
OUT = "out"
SEARCH = "search"
CORPUS = "corpus"

_POLL_SECONDS = 0.5
_LOG_CHARACTERS = 300


class Order(BaseModel):
    settings: dict[str, Any]
    claimed: dict[str, Kind]  # the IDs that finished shards have saved


def run_shard(given: Files, stop: str) -> Files:
    """The Dask task. `stop` names the event that ends it early. A campaign forks, which a task's thread must not."""
    from distributed import Event, get_worker

    with tempfile.TemporaryDirectory(prefix="fencepost-") as name, tempfile.TemporaryFile() as log:
        folder = Path(name)
        files.write_tree(folder, given)
        command = [sys.executable, "-m", __name__, str(get_worker().state.nthreads)]
        stop_event = Event(stop)
        with Group(command, cwd=folder, stderr=log) as group:
            while group.process.poll() is None:
                if stop_event.wait(_POLL_SECONDS):
                    group.process.send_signal(signal.SIGTERM)
                    group.process.wait()
        if not (folder / SUMMARY).exists():
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode(errors="replace")[-_LOG_CHARACTERS:] or "it was killed")
        findings = (folder / OUT).glob("[!.]*/**/*")
        kept_cases = (folder / OUT / kept.FOLDER).glob("*")
        search_corpus = (folder / SEARCH).glob("*.json")
        return files.read_tree(folder, [folder / SUMMARY, *findings, *kept_cases, *search_corpus])


def _main(threads: int) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    order = Order.model_validate_json(Path(ORDER).read_bytes())
    settings = Settings.model_validate(order.settings)
    settings = settings.overridden({"jobs": settings.jobs or threads})
    summary = Summary(seed=settings.seed)
    reporter = Reporter(summary, lambda event: None)
    try:
        run(replace(plan_of(settings, reporter), is_shard=True, claimed=order.claimed), summary, reporter.listen)
    except FencepostError as error:
        summary.error = str(error)
    summary_file.write(Path(SUMMARY), summary)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
