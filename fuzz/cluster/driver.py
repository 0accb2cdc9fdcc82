"""The driver of a run on Dask: each worker gets one shard at a time, with all that the finished ones have learned."""

import contextlib
import itertools
import json
import logging
import tempfile
import time
import uuid
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, Event, Future

from .. import targets
from ..campaign import summary_file
from ..campaign.events import NOTHING_JUDGED, Listener, Note, Progress, Summary
from ..campaign.run import on_signals
from ..config import options
from ..config.settings import Settings, Which
from ..errors import BadInput, HarnessError, explain
from ..findings import corpus, files
from ..findings.store import Store, contents_of
from ..search import search_corpus
from . import shard

_SHARD_TIME = "10m"
_LEAST_SECONDS = 10  # A shorter shard would spend it all in starting.
_CONNECT_SECONDS = 15
_TICK = 0.25


class Driver:
    def __init__(
        self, settings: Settings, seconds: float, store: Store, search: Path | None, summary: Summary, listen: Listener
    ) -> None:
        self._settings, self._seconds, self._store, self._search = settings, seconds, store, search
        self._summary, self._listen = summary, listen
        self._shard_seconds = options.duration(settings.shard_time or _SHARD_TIME, "--shard-time")
        self._stop, self._numbers = f"fencepost-{uuid.uuid4().hex}", itertools.count(1)
        self._running: dict[str, tuple[int, Future]] = {}  # by worker
        self._faulty: dict[str, str] = {}  # These get no more shards.
        self._travelling, self._files = self._packed()

    def _packed(self) -> tuple[Settings, dict[str, bytes]]:
        """The settings as a shard sees them, and the user's files that they name."""
        settings, carried = self._settings, dict[str, bytes]()

        def carry(name: str) -> str:
            try:
                carried[copy := f"given/{len(carried)}/{Path(name).name}"] = Path(name).read_bytes()
            except OSError as error:
                raise BadInput(f"cannot read {name}: {explain(error)}") from None
            return f"./{copy}"

        def moved(which: Which) -> dict[str, Any]:
            wheels = [carry(each) if Path(each).is_file() else each for each in which.requirements]
            return {"requirements": wheels, "requirement_files": [*map(carry, which.requirement_files)]}

        entries = [x for path, x in corpus.overlay(settings.corpora).items() if path.parent != corpus.SHIPPED]
        changes = moved(settings) | {"out": shard.OUT, "search": shard.SEARCH, "corpus": ["corpus"] * bool(entries)}
        if settings.baseline:
            other = settings.other(settings.baseline)
            changes |= {"baseline": "baseline", "environments": {"baseline": other.model_copy(update=moved(other))}}
        if "setup" in settings.options:
            changes["options"] = settings.options | {"setup": carry(settings.options["setup"])}
        carried |= {f"corpus/{at}.json": files.to_json(each.model_dump()) for at, each in enumerate(entries)}
        return settings.model_copy(update=changes), carried

    def run(self) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        address, summary = self._settings.cluster, self._summary

        def interrupt(number: int) -> None:
            if summary.interrupted_by:
                raise KeyboardInterrupt  # The second one does not wait.
            summary.interrupted_by = number

        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HarnessError(f"cannot reach a Dask scheduler at {address}: {explain(error)}") from None
        with client, on_signals(interrupt), contextlib.suppress(KeyboardInterrupt):
            self._listen(Note(f"fuzzing on {address} with seed {summary.seed}"))
            self._serve(client)
        if not summary.interrupted_by:
            if not summary.targets:
                raise HarnessError(
                    next(iter(self._faulty.values()), f"no worker of {address} finished a shard in time")
                )
            for state in summary.targets.values():
                state.require_judgement()
            summary.complete = not summary.error

    def _serve(self, client: Client) -> None:
        start, begun = time.monotonic(), False
        while True:
            elapsed, ending = time.monotonic() - start, self._summary.interrupted_by or self._summary.error
            try:
                present: Any = client.nthreads()
                if ending:
                    Event(self._stop, client).set()
            except Exception as error:  # Dask has no common class for a lost connection.
                raise HarnessError(f"lost the Dask scheduler: {explain(error)}; finished shards are saved") from None
            for worker, (number, future) in list(self._running.items()):
                if future.done() or worker not in present:
                    del self._running[worker]
                    self._finish(worker, number, future, elapsed)
            left = 0 if ending else self._seconds - elapsed
            wanted = left > (min(_LEAST_SECONDS, self._shard_seconds / 2, self._seconds / 2) if begun else 0)
            for worker in sorted(present.keys() - self._running.keys() - self._faulty.keys()) if wanted else ():
                begun = self._submit(client, worker, min(left, self._shard_seconds))
            if not self._running and (not wanted or (present and present.keys() <= self._faulty.keys())):
                return
            self._listen(Progress(self._summary, elapsed, min(elapsed / self._seconds, 1.0)))
            time.sleep(_TICK)

    def _submit(self, client: Client, worker: str, seconds: float) -> bool:
        number = next(self._numbers)
        own = {"time": f"{seconds:.3f}s", "seed": zlib.crc32(f"{self._summary.seed} {number}".encode())}
        order = {
            "settings": self._travelling.model_copy(update=own).model_dump(by_alias=True, exclude_defaults=True),
            "claimed": {each.id: each.kind for each in self._summary.findings.values()},
        }
        sent = self._files | {shard.ORDER: json.dumps(order).encode()}
        sent |= (
            {f"{shard.SEARCH}/{x.name}": x.read_bytes() for x in self._search.glob("*.json")} if self._search else {}
        )
        self._running[worker] = number, client.submit(shard.run_shard, sent, self._stop, workers=[worker], pure=False)
        return True

    def _finish(self, worker: str, number: int, future: Future, elapsed: float) -> None:
        if not future.done():
            future.cancel()
            self._listen(Note(f"shard {number} is lost with its worker, {worker}"))
            return
        with tempfile.TemporaryDirectory(prefix="fencepost-") as name:
            try:
                shard.write(folder := Path(name), future.result(_CONNECT_SECONDS))
                result = summary_file.read(folder / shard.SUMMARY)
                if result.error and not result.targets:
                    raise HarnessError(result.error)
            except Exception as error:
                self._faulty[worker] = f"shard {number} failed on {worker}: {explain(error)}"
                self._listen(Note(self._faulty[worker]))
                return
            try:
                self._merge(result, folder)
            except OSError as error:
                self._summary.error = f"cannot save to {self._store.folder}: {explain(error)}"
        if result.error:
            self._faulty[worker] = f"shard {number} on {worker}: {result.error}"
            self._summary.error = self._summary.error or self._faulty[worker]
        self._summary.sample(elapsed, last=True)
        self._listen(Note(f"shard {number} on {worker}: {result.total('cases'):,} cases"))

    def _merge(self, result: Summary, folder: Path) -> None:
        for state in result.targets.values():  # Whether a target judged nothing is a question for the whole run.
            state.error = None if (state.error or "").startswith(NOTHING_JUDGED) else state.error
        self._summary.absorb(result)
        for found in result.findings.values():
            record = self._store.adopt(contents_of(folder / shard.OUT / found.id))
            found = replace(found, kind=record.kind, private=record.private, path=self._store.folder / found.id)
            if self._summary.record(found):
                self._listen(found)
        for name in result.targets.keys() & targets.every().keys() if self._search else ():
            if seeds := search_corpus.read(folder / shard.SEARCH, name):
                search_corpus.update(self._search, name, seeds)  # pyright: ignore[reportArgumentType]
