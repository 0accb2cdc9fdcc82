"""Several cases in one request, for a system that is dear to start and cheap for each case."""

from collections.abc import Sequence

from ..client import Worker
from ..observation import Build, Observation, Request


def observe_together(worker: Worker, requests: Sequence[Request]) -> list[Observation]:
    """Each program is a list of parts. Requests with the same builds are joined, and halved if they do not load."""
    groups: dict[str, list[int]] = {}
    for at, request in enumerate(requests):
        groups.setdefault(repr(request.builds), []).append(at)
    found: dict[int, Observation] = {}
    for members in groups.values():
        found |= zip(members, _joined(worker, [requests[at] for at in members]), strict=True)
    return [found[at] for at in range(len(requests))]


def _joined(worker: Worker, requests: Sequence[Request]) -> list[Observation]:
    if len(requests) == 1:
        return [worker.observe(requests[0])]
    parts, inputs = [part for each in requests for part in each.program], [x for each in requests for x in each.inputs]
    whole = worker.observe(Request(parts, inputs, requests[0].builds))
    if any(each.status not in ("returned", "unsupported") for each in (build.load for build in whole)):
        return _joined(worker, requests[: len(requests) // 2]) + _joined(worker, requests[len(requests) // 2 :])
    observations, start = [], 0
    for request in requests:
        observations.append(
            tuple(Build(build.load, build.runs[start : start + len(request.inputs)]) for build in whole)
        )
        start += len(request.inputs)
    return observations
