"""The driver of a run on Dask: each worker gets one shard at a time, with all that the finished ones have learned."""

import itertools
import logging
import shutil
import tempfile
import time
import uuid
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, Event, Future

from .. import targets
from ..campaign import summary_file
from ..campaign.clock import interruptible
from ..campaign.events import Progress, Reporter
from ..campaign.summary import Summary
from ..config import units
from ..config.assembly import pipeline_of
from ..config.settings import Settings
from ..errors import FatalError, HarnessError, explain
from ..findings import files, kept
from ..findings.store import contents_of
from ..search import search_corpus
from ..triage.classifier import Classifier
from ..verdicts import Kind
from . import shard
from .packing import Packer

_SHARD_TIME = "10m"
_LEAST_SECONDS = 10  # A shorter shard would spend it all in starting.
_CONNECT_SECONDS = 15
_DESERTED_SECONDS = 30  # for a worker to come back, once the last one has gone
_TICK = 0.25


class _Running(NamedTuple):
    number: int
    future: Future


class Driver:
    def __init__(self, settings: Settings, seconds: float, reporter: Reporter) -> None:
        self._settings = settings
        self._seconds = seconds
        self._reporter = reporter
        self._summary = reporter.summary
        self._targets = {target.name: target for target in targets.select(settings.targets)}
        self._pipeline = pipeline_of(settings, Classifier(), reporter)  # Each shard classifies its own findings.
        self._pipeline.store.open()
        self._shard_seconds = units.duration(settings.shard_time or _SHARD_TIME, "--shard-time")
        self._packer = Packer(settings)
        self._stop_event = f"fencepost-{uuid.uuid4().hex}"
        self._numbers = itertools.count(1)
        self._running: dict[str, _Running] = {}  # by worker
        self._faulty: dict[str, str] = {}  # These workers get no more shards, each for this reason.
        self._unreplayed: list[int] = []  # by each shard that has finished

    def run(self) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        address = self._settings.cluster
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HarnessError(f"cannot reach a Dask scheduler at {address}: {explain(error)}") from None
        with client, interruptible(self._summary):
            self._reporter.say(f"fuzzing on {address} with seed {self._summary.seed}")
            self._serve(client)
        if not self._summary.interrupted_by and not self._summary.targets:
            raise HarnessError(self._summary.error or f"no worker of {address} finished a shard in time")
        for name in self._summary.targets.keys() & self._targets.keys():
            self._summary.targets[name].must_count = self._targets[name].must_count(self._settings.options)
        self._summary.unreplayed = min(self._unreplayed, default=0)  # Each shard replays in the same order.
        self._summary.conclude()

    def _serve(self, client: Client) -> None:
        start = time.monotonic()
        least_seconds = 0.0  # for a shard. The first ones start however little time there is.
        last_manned: float | None = None  # Until the first worker joins, the run waits for it.
        while True:
            elapsed = time.monotonic() - start
            is_ending = bool(self._summary.interrupted_by or self._summary.error)
            present = self._present_workers(client, is_ending)
            self._collect(present, elapsed)
            seconds_left = 0 if is_ending else self._seconds - elapsed
            wants_more = seconds_left > least_seconds
            if wants_more:
                for worker in sorted(present - self._running.keys() - self._faulty.keys()):
                    self._submit(client, worker, min(seconds_left, self._shard_seconds))
                    least_seconds = min(_LEAST_SECONDS, self._shard_seconds / 2, self._seconds / 2)
            if present:
                last_manned = elapsed
            if present and present <= self._faulty.keys():
                self._summary.fail(next(iter(self._faulty.values())))
                return
            is_deserted = last_manned is not None and not present
            if is_deserted and (not wants_more or elapsed > (last_manned or 0) + _DESERTED_SECONDS):
                self._summary.fail("every Dask worker has gone; finished shards are saved")
                return
            if not self._running and not wants_more:
                return
            self._reporter.listen(Progress(self._summary, elapsed, min(elapsed / self._seconds, 1.0)))
            time.sleep(_TICK)

    def _present_workers(self, client: Client, tell_them_to_stop: bool) -> set[str]:
        try:
            threads_by_worker: Any = client.nthreads()
            if tell_them_to_stop:
                Event(self._stop_event, client).set()
        except Exception as error:  # Dask has no common class for a lost connection.
            raise HarnessError(f"lost the Dask scheduler: {explain(error)}; finished shards are saved") from None
        return set(threads_by_worker)

    def _submit(self, client: Client, worker: str, seconds: float) -> None:
        number = next(self._numbers)
        seed = zlib.crc32(f"{self._summary.seed} {number}".encode())
        claimed: dict[str, Kind] = {found.id: found.kind for found in self._summary.findings.values()}
        packed = self._packer.pack(seconds, seed, claimed, with_findings=0 not in self._unreplayed)
        future = client.submit(shard.run_shard, packed, self._stop_event, workers=[worker], pure=False)
        self._running[worker] = _Running(number, future)

    def _collect(self, present: Collection[str], elapsed: float) -> None:
        for worker, running in list(self._running.items()):
            if running.future.done():
                del self._running[worker]
                self._finish(worker, running, elapsed)
            elif worker not in present:
                del self._running[worker]
                running.future.cancel()
                self._reporter.warn(f"shard {running.number} is lost with its worker, {worker}")

    def _finish(self, worker: str, running: _Running, elapsed: float) -> None:
        with tempfile.TemporaryDirectory(prefix="fencepost-") as name:
            folder = Path(name)
            try:
                files.write_tree(folder, running.future.result(_CONNECT_SECONDS))
                result = summary_file.read(folder / shard.SUMMARY)
                if result.error and not result.targets:
                    raise HarnessError(result.error)
            except Exception as error:  # Dask raises here whatever the task has raised.
                self._faulty[worker] = f"shard {running.number} failed on {worker}: {explain(error)}"
                self._reporter.warn(self._faulty[worker])
                return
            try:
                self._merge(result, folder)
            except FatalError as error:
                self._summary.fail(str(error))
            except OSError as error:
                self._summary.fail(f"cannot save to {self._settings.out}: {explain(error)}")
        if result.error:
            self._faulty[worker] = f"shard {running.number} on {worker}: {result.error}"
            self._summary.fail(self._faulty[worker])
        self._summary.sample(elapsed, last=True)
        self._reporter.say(f"shard {running.number} on {worker}: {result.total.cases:,} cases")

    def _merge(self, result: Summary, folder: Path) -> None:
        self._summary.absorb(result)
        self._unreplayed.append(result.unreplayed)
        for found in result.findings.values():
            self._pipeline.from_shard(found, contents_of(folder / shard.OUT / found.path.name))
        kept_cases = folder / shard.OUT / kept.FOLDER
        if kept_cases.is_dir():
            shutil.copytree(kept_cases, Path(self._settings.out, kept.FOLDER), dirs_exist_ok=True)
        if search := self._settings.search_folder:
            for name in result.targets.keys() & self._targets.keys():
                if seeds := search_corpus.read(folder / shard.SEARCH, name):
                    search_corpus.update(search, name, seeds)
