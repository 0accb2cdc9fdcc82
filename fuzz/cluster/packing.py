"""What travels to each shard: the settings as it sees them, and the user's files that they name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import targets
from ..config.settings import Settings, SystemSettings
from ..errors import BadInput, explain
from ..findings import corpus, files
from ..findings.store import Store, contents_of
from ..verdicts import Kind
from . import shard


class Packer:
    def __init__(self, settings: Settings) -> None:
        self._search = settings.search_folder
        self._files: dict[str, bytes] = {}
        changes = self._moved(settings) | {"out": shard.OUT, "search": shard.SEARCH, "corpus": []}
        if settings.baseline:
            baseline = settings.other(settings.baseline)
            changes["baseline"] = "baseline"
            changes["environments"] = {"baseline": baseline.model_copy(update=self._moved(baseline))}
        # That includes the private folder within the shipped corpus, which only this machine has.
        own = [entry for path, entry in corpus.overlay(settings.corpora).items() if path.parent != corpus.SHIPPED]
        for number, entry in enumerate(own):
            self._files[f"{shard.CORPUS}/{number}.json"] = files.to_json(entry.model_dump())
            changes["corpus"] = [shard.CORPUS]
        self._settings = settings.model_copy(update=changes)
        self._findings = _earlier_findings(settings)

    def pack(
        self, seconds: float, seed: int, claimed: Mapping[str, Kind], *, with_findings: bool = True
    ) -> shard.Files:
        """The folder of one shard, with the search corpus as it is now, and the findings of earlier runs to replay."""
        settings = self._settings.model_copy(update={"time": f"{seconds:.3f}s", "seed": seed})
        order = shard.Order(settings=settings.model_dump(by_alias=True, exclude_defaults=True), claimed=dict(claimed))
        packed = self._files | {shard.ORDER: order.model_dump_json().encode()}
        if with_findings:
            packed |= self._findings
        if self._search:
            packed |= {f"{shard.SEARCH}/{path.name}": path.read_bytes() for path in self._search.glob("*.json")}
        return packed

    def _moved(self, system: SystemSettings) -> dict[str, Any]:
        """The settings that name files, with the names of their copies."""
        file_options = [option.name for option in targets.options() if option.names == "file"]
        return {
            "requirements": [self._copy(name) if Path(name).is_file() else name for name in system.requirements],
            "requirement_files": [self._copy(name) for name in system.requirement_files],
            "options": {
                name: self._copy(value) if name in file_options else value for name, value in system.options.items()
            },
        }

    def _copy(self, name: str) -> str:
        copy = f"given/{len(self._files)}/{Path(name).name}"
        try:
            self._files[copy] = Path(name).read_bytes()
        except OSError as error:
            raise BadInput(f"cannot read {name}: {explain(error)}") from None
        return f"./{copy}"


def _earlier_findings(settings: Settings) -> dict[str, bytes]:
    out = Path(settings.out)
    if settings.no_corpus or not out.is_dir():
        return {}
    selected = {target.name for target in targets.select(settings.targets)}
    packed = {}
    for folder, record in Store(out).findings():
        if record.target in selected:
            packed |= {f"{shard.OUT}/{record.id}/{name}": content for name, content in contents_of(folder).items()}
    return packed
