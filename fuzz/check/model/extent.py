"""How much of the user's model was compared, and what was not judged."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ..wording import counted
from .graph import Graph

_NEVER_RAN = "never reached"


@dataclass
class Extent:
    """Over all input sets. A node is judged if it was so each time that it ran."""

    graph: Graph
    elements: int = 0  # that were compared with an oracle's
    input_sets: int = 0
    compared_sets: int = 0  # those on which the optimization levels were compared
    _gaps_by_node: dict[tuple[Graph, int], set[str]] = field(default_factory=dict)
    _other_gaps: Counter[tuple[str, str]] = field(default_factory=Counter)

    def node_ran(self, graph: Graph, index: int, elements: int = 0, gap: str | None = None) -> None:
        """`gap` says why some or all of what it did was not judged."""
        self.elements += elements
        self._gaps_by_node.setdefault((graph, index), set()).update([gap] if gap else ())

    def left_open(self, what: str, why: str) -> None:
        """On one input set."""
        self._other_gaps[what, why] += 1

    @property
    def gaps(self) -> list[str]:
        operators: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for graph, index in self.graph.every_node():
            for gap in self._gaps_by_node.get((graph, index), [_NEVER_RAN]):
                operators[gap][graph.nodes[index].op_type] += 1
        of_nodes = [
            ", ".join(f"{count} {op}" for op, count in sorted(counts.items())) + f" ({gap})"
            for gap, counts in sorted(operators.items())
        ]
        others = [f"{what} on {counted(sets, 'input set')} ({why})" for (what, why), sets in self._other_gaps.items()]
        if not (self.elements or of_nodes or others):
            return ["any value (no result had an element)"]
        return [*of_nodes, *others]

    @property
    def counts(self) -> dict[str, int]:
        return {
            "nodes": len(list(self.graph.every_node())),
            "nodes judged": sum(not gaps for gaps in self._gaps_by_node.values()),
            "elements compared": self.elements,
            "input sets compared across levels": self.compared_sets,
        }

    def __str__(self) -> str:
        nodes, judged, *_ = self.counts.values()
        line = (
            f"judged {judged:,} of {counted(nodes, 'node')}, compared {counted(self.elements, 'element')} "
            f"with oracles, and optimization levels on {self.compared_sets} of {counted(self.input_sets, 'input set')}"
        )
        return f"{line}; not judged: {'; '.join(self.gaps)}" if self.gaps else line
