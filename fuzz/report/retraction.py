"""Taking out of an earlier export what has become private since.

The folder may also hold runs, findings and notes of the user's own. Only what an export wrote is removed.
"""

import contextlib
import shutil
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..campaign import history, summary_file
from ..campaign.summary import Summary
from ..errors import BadInput
from ..findings import files, finding
from ..findings.status import NEWS
from ..findings.store import contents_of, unlink_aliases
from . import sources
from .digest import Digest, reworded
from .names import Names


def exported_runs(folder: Path) -> dict[Path, Summary]:
    """The summaries that exports have written. Unlike a real run's, they have no seed."""
    summaries = {}
    for path in history.paths(folder):
        with contextlib.suppress(BadInput):
            summaries[path] = summary_file.read(path)
    return {path: summary for path, summary in summaries.items() if summary.seed is None}


def retract_private(digest: Digest, folder: Path, say: Callable[[str], None]) -> None:
    held = sources.read(folder)
    records = [copy.record for copy in held.copies]
    names = digest.names.with_more([*records, *(found for run in held.runs for found in run.findings.values())])
    exported = exported_runs(folder)
    real_runs = [run for run in held.runs if run.seed is not None]

    written = {id_ for run in exported.values() for id_ in (*run.findings, *run.rechecked)}
    # An export of folders with no runs has no summary. What it wrote is the same as what it was copied from.
    originals = {copy.record.id: copy.record.case for copy in digest.copies}
    written |= {record.id for record in records if record.id in originals and originals[record.id] == record.case}
    written -= {id_ for run in real_runs for id_ in run.findings}

    private = [path for path, record in held.copies if names.is_private(record.id)]
    private += [bad.folder for bad in held.unreadable if bad.looks_private or names.is_private(bad.folder.name)]
    removable = [path for path in private if path.name in written and not path.is_symlink()]
    for path in removable:
        _remove_finding(path, say)
    for path, run in exported.items():  # Last, since they tell which findings to remove if this is cut short.
        if (public := _without_private(run, names)) != run:
            summary_file.write(path, public)
    if len(removable) < len(private) or any(_without_private(run, names) != run for run in real_runs):
        say(f"warning: {folder} has private findings, or runs that name them, which no export wrote: do not upload it")


def _remove_finding(folder: Path, say: Callable[[str], None]) -> None:
    """The user's own files in it move to a folder whose name tells nothing."""
    unlink_aliases(folder)
    own = {Path(name).parts[0] for name in contents_of(folder)}
    for name in sorted(own, key=lambda name: name == finding.NAME):  # That one lists the others, so it goes last.
        path = folder / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
        return
    kept = folder.rename(folder.with_name(f".kept-{uuid.uuid4().hex[:8]}"))
    files.prepare_ignored_folder(kept, "Your own files, from the folder of a finding that has become private.")
    say(f"warning: your own files in a finding that is now private are in {kept}: read them before you upload")


def _without_private(run: Summary, names: Names) -> Summary:
    private = [found for found in run.findings.values() if names.is_private(found.id)]
    return replace(
        reworded(run, names.redact),
        findings={id_: found for id_, found in run.findings.items() if not names.is_private(id_)},
        rechecked={id_: shows for id_, shows in run.rechecked.items() if not names.is_private(id_)},
        withheld=run.withheld + Counter(found.status for found in private),
        withheld_news=run.withheld_news + Counter(found.severity for found in private if found.status in NEWS),
    )
