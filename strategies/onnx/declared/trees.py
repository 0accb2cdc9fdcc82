"""The ensembles of decision trees of `ai.onnx.ml`."""

import math
from dataclasses import dataclass
from typing import Any

from ...roles import Choice, Data, Fixed, Indices
from ..calls import Call, Context, declare
from .predictors import POST_TRANSFORM, class_labels

_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ")
_MEMBER = len(_MODES)  # the mode that asks whether a feature is in a set
_VALUES = (0.0, 1.0, -1.0, 0.5, 2.0, math.nan)


@dataclass
class _Node:
    tree: int
    number: int  # within its tree
    children: tuple[int, ...] = ()  # their numbers; a leaf has none


def _forest(c: Context, least_branches: int) -> list[_Node]:
    """Each tree grows by splitting one of its leaves."""
    forest = []
    for tree in range(c.integer(1, 3)):
        nodes = [_Node(tree, 0)]
        for _ in range(c.integer(least_branches, 3)):
            parent = c.pick([node for node in nodes if not node.children])
            parent.children = (len(nodes), len(nodes) + 1)
            nodes += [_Node(tree, number) for number in parent.children]
        forest += nodes
    return forest


def _tables(c: Context, features: int, scores: int, prefix: str) -> dict[str, Any]:
    """The nodes, and the leaves' weights. From version 3 the numbers may be tensors, of the input's precision."""
    nodes = _forest(c, 0)
    mode = c.pick(_MODES) if c.one_in(2) else None  # A single mode has a loop of its own.
    votes = [node for node in nodes if not node.children] * c.pick((1, 1, 2))
    is_double = c.dtype() == "float64"
    suffix = "_as_tensor" if c.has("nodes_values_as_tensor") and c.one_in(2) else ""
    dtype = "float64" if suffix and is_double else "float32"
    return {
        "nodes_treeids": [node.tree for node in nodes],
        "nodes_nodeids": [node.number for node in nodes],
        "nodes_truenodeids": [node.children[0] if node.children else 0 for node in nodes],
        "nodes_falsenodeids": [node.children[1] if node.children else 0 for node in nodes],
        "nodes_modes": Choice(
            (*_MODES, "LEAF"), [mode or c.pick(_MODES) if node.children else "LEAF" for node in nodes]
        ),
        "nodes_featureids": Indices((len(nodes),), features),
        "nodes_missing_value_tracks_true": c.optional(Indices((len(nodes),), 2)),
        f"nodes_values{suffix}": Data((len(nodes),), dtype=dtype),
        f"nodes_hitrates{suffix}": c.optional(Data((len(nodes),), (1.0, 0.5), dtype=dtype)),
        f"{prefix}_treeids": [node.tree for node in votes],
        f"{prefix}_nodeids": [node.number for node in votes],
        f"{prefix}_ids": Indices((len(votes),), scores),
        f"{prefix}_weights{suffix}": Data((len(votes),), dtype=dtype),
        f"base_values{suffix}": c.optional(Data((scores,), dtype=dtype)),
        "post_transform": c.optional(POST_TRANSFORM),
    }


@declare("TreeEnsembleRegressor")
def regressor(c: Context) -> Call:
    features, targets = c.extent(), c.integer(1, 3)
    return Call(
        Data((c.extent(), features), _VALUES),
        n_targets=targets,
        aggregate_function=c.optional(Choice(("SUM", "AVERAGE", "MIN", "MAX"))),
        **_tables(c, features, targets, "target"),
    )


@declare("TreeEnsembleClassifier")
def classifier(c: Context) -> Call:
    """Two classes may share one score."""
    features, classes = c.extent(), c.integer(2, 4)
    scores = 1 if classes == 2 and c.one_in(2) else classes
    return Call(
        Data((c.extent(), features), _VALUES if "float" in c.dtype() else None),
        **_tables(c, features, scores, "class"),
        **class_labels(c, classes, "classlabels_int64s"),
    )


@declare("TreeEnsemble")
def ensemble(c: Context) -> Call:
    """Branches and leaves are numbered apart, across all trees. A NaN ends each set of `membership_values`."""
    features, targets = c.extent(), c.integer(1, 3)
    dtype = c.dtype()
    nodes = _forest(c, 1)
    branches = [node for node in nodes if node.children]
    leaves = [(node.tree, node.number) for node in nodes if not node.children]
    places = {key: place for place, key in enumerate(leaves)}
    places |= {(node.tree, node.number): place for place, node in enumerate(branches)}
    true, false = ([(node.tree, node.children[side]) for node in branches] for side in range(2))
    modes = [c.integer(0, _MEMBER) for _ in branches]
    sets = [value for mode in modes if mode == _MEMBER for value in (*range(c.integer(1, 4)), math.nan)]
    return Call(
        Data((c.extent(), features), _VALUES),
        tree_roots=[place for place, node in enumerate(branches) if node.number == 0],
        nodes_modes=Choice(range(_MEMBER + 1), modes, dtype="uint8"),
        nodes_featureids=Indices((len(branches),), features),
        nodes_splits=Data((len(branches),), dtype=dtype),
        nodes_truenodeids=[places[key] for key in true],
        nodes_falsenodeids=[places[key] for key in false],
        nodes_trueleafs=Choice((0, 1), [key in leaves for key in true]),
        nodes_falseleafs=Choice((0, 1), [key in leaves for key in false]),
        nodes_missing_value_tracks_true=c.optional(Indices((len(branches),), 2)),
        nodes_hitrates=c.when(c.one_in(2) and dtype == "float32", Data((len(branches),), (1.0, 0.5))),
        membership_values=c.when(sets, Fixed(sets, dtype=dtype)),
        leaf_targetids=Indices((len(leaves),), targets),
        leaf_weights=Data((len(leaves),), dtype=dtype),
        n_targets=targets,
        aggregate_function=c.optional(Choice((1, 0, 2, 3))),
        post_transform=c.optional(Choice(range(5))),
    )
