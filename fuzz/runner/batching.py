"""Several cases in one request, for a system that is dear to start and cheap for each case."""

from collections import defaultdict
from collections.abc import Sequence

from ..observation import Build, Observation, Request
from .client import Worker


def observe_together(worker: Worker, requests: Sequence[Request]) -> list[Observation]:
    """Each program is a list of parts. Requests with the same builds are joined.

    If they do not load, the one that the error points to goes alone, or else they are halved.
    """
    if len(requests) == 1:
        return [worker.observe(requests[0])]
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        groups[repr(request.builds)].append(index)
    observations: dict[int, Observation] = {}
    for indices in groups.values():
        observations |= zip(indices, _joined(worker, [requests[index] for index in indices]), strict=True)
    return [observations[index] for index in range(len(requests))]


def _joined(worker: Worker, requests: Sequence[Request]) -> list[Observation]:
    if len(requests) == 1:
        return [worker.observe(requests[0])]
    parts = [part for request in requests for part in request.program]
    input_sets = [input_set for request in requests for input_set in request.inputs]
    whole = worker.observe(Request(parts, input_sets, requests[0].builds))
    if failed := next((build.load for build in whole if build.load.status not in ("returned", "unsupported")), None):
        if failed.status == "refused" and failed.value is not None:
            owners = [index for index, request in enumerate(requests) for _ in request.program]
            blamed = owners[failed.value]
            others = _joined(worker, [*requests[:blamed], *requests[blamed + 1 :]])
            return [*others[:blamed], worker.observe(requests[blamed]), *others[blamed:]]
        if failed.status == "timed-out":  # Each half with the culprit would take as long again.
            return [worker.observe(request) for request in requests]
        middle = len(requests) // 2
        return _joined(worker, requests[:middle]) + _joined(worker, requests[middle:])
    observations = []
    start = 0
    for request in requests:
        stop = start + len(request.inputs)
        observations.append(tuple(Build(build.load, build.runs[start:stop]) for build in whole))
        start = stop
    return observations
