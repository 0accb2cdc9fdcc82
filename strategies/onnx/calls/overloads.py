"""The versions of each operator that a build can run, from its own schemas and kernels."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import onnx.defs

from ....oracles.tensor.case import ALL_DTYPES, Container
from ....oracles.tensor.onnx.schema import OPSETS
from ....oracles.tensor.onnx.types import SPELLINGS

Record: TypeAlias = Mapping[str, Any]
"""A `Schema` or a `Kernel` of `fuzz/worker/calls/ort_types.py`."""

_OPEN_ENDED = 2**31 - 1
_PREFIXES = {"": "", "ai.onnx.ml": "", "com.microsoft": "contrib-"}
_DTYPES = {spelling: name for name, spelling in SPELLINGS.items()}
_TYPE = re.compile(r"(.*?)(?:tensor\()?(\w+)\)+")
_CONTAINERS: dict[str, Container] = {
    "": "",
    "seq(": "sequence",
    "optional(": "optional",
    "optional(seq(": "optional-sequence",
    "map(int64,": "int64-map",
    "map(string,": "string-map",
    "sparse_": "sparse",
}


class ValueType(NamedTuple):
    container: Container
    dtype: str


Typing: TypeAlias = Mapping[str, tuple[ValueType, ...]]
"""The types that one kernel takes for each type variable."""


class Formal(NamedTuple):
    """An input or an output."""

    name: str
    variable: str  # Operands that share it have one type.
    option: str  # "Single", "Optional" or "Variadic"


class FormalAttribute(NamedTuple):
    kind: str  # such as "INT" or "FLOATS"
    required: bool


@dataclass(frozen=True, eq=False)
class Overload:
    """One version of one operator."""

    domain: str
    op: str
    since: int
    opset: int  # of its domain, for a model that gets this version
    inputs: tuple[Formal, ...]
    outputs: tuple[Formal, ...]
    attributes: Mapping[str, FormalAttribute]
    typings: tuple[Typing, ...]

    @functools.cached_property
    def variables(self) -> dict[str, str]:
        """The type variable of each input and output."""
        return {formal.name: formal.variable for formal in (*self.outputs, *self.inputs)}


def operator_name(domain: str, op: str) -> str:
    """As findings, `--only` and declarations spell it: "Conv", "contrib-Attention", "nchwc-Conv"."""
    return _PREFIXES.get(domain, f"{domain.rpartition('.')[2]}-") + op


def overloads_of(
    schemas: Iterable[Record], kernels: Iterable[Record], opsets: Mapping[str, int]
) -> dict[str, list[Overload]]:
    """By `operator_name`, oldest first. `opsets` are the newest that the build loads, of domains that have versions."""
    kernels_of = defaultdict(list)
    for kernel in kernels:
        kernels_of[kernel["domain"], kernel["op"]].append(kernel)
    versions = defaultdict(list)
    for schema in sorted(schemas, key=lambda schema: (schema["domain"], schema["op"], schema["since"])):
        if schema["since"] <= opsets.get(schema["domain"], schema["since"]):
            versions[schema["domain"], schema["op"]].append(schema)
    found = defaultdict(list)
    for key, history in versions.items():
        for schema, following in itertools.zip_longest(history, history[1:]):
            serving = [kernel for kernel in kernels_of[key] if _serves(kernel, schema["since"])]
            if serving:
                last = following["since"] - 1 if following else _OPEN_ENDED
                found[operator_name(*key)].append(_overload(schema, serving, last))
    return dict(found)


def standard_overloads(opsets: Mapping[str, int]) -> dict[str, list[Overload]]:
    """From the `onnx` package, for a build that does not describe itself. It may lack any of them."""
    described: Sequence[Any] = onnx.defs.get_all_schemas_with_history()  # Its stubs lack the enums' names.
    schemas = [
        {
            "domain": schema.domain,
            "op": schema.name,
            "since": schema.since_version,
            "inputs": [(formal.name, formal.type_str, formal.option.name) for formal in schema.inputs],
            "outputs": [(formal.name, formal.type_str, formal.option.name) for formal in schema.outputs],
            "attributes": [(name, formal.type.name, formal.required) for name, formal in schema.attributes.items()],
            "types": {each.type_param_str: " ".join(each.allowed_type_strs) for each in schema.type_constraints},
        }
        for schema in described
        if schema.domain in opsets and not schema.deprecated
    ]
    kernels = [{**schema, "first": schema["since"], "last": schema["since"]} for schema in schemas]
    return overloads_of(schemas, kernels, opsets)


def _serves(kernel: Record, since: int) -> bool:
    """A kernel with no last opset serves only the version that it was written for."""
    return kernel["first"] == since or kernel["first"] < since <= kernel["last"] != _OPEN_ENDED


def _overload(schema: Record, kernels: Sequence[Record], last: int) -> Overload:
    inputs = tuple(Formal(*formal) for formal in schema["inputs"])
    outputs = tuple(Formal(*formal) for formal in schema["outputs"])
    # A formal may have a type in the place of a variable.
    allowed = {each.variable: _types(schema["types"].get(each.variable, each.variable)) for each in (*inputs, *outputs)}
    variables = {formal.name: formal.variable for formal in inputs}
    typings = []
    for kernel in kernels:
        typing = dict(allowed)
        for key, text in kernel["types"].items():
            variable = key if key in allowed else variables.get(key)
            if variable is not None:
                typing[variable] = tuple(each for each in allowed[variable] if each in _types(text))
        if all(typing[formal.variable] for formal in inputs if formal.option != "Optional"):
            typings.append(typing)
    return Overload(
        domain=schema["domain"],
        op=schema["op"],
        since=schema["since"],
        opset=schema["since"] if schema["domain"] else max(schema["since"], min(OPSETS.start, last)),
        inputs=inputs,
        outputs=outputs,
        attributes={name: FormalAttribute(kind, required) for name, kind, required in sorted(schema["attributes"])},
        typings=tuple(typings) or (allowed,),
    )


@functools.cache
def _types(text: str) -> tuple[ValueType, ...]:
    """Those that a Case can hold, simplest first."""
    matches = filter(None, map(_TYPE.fullmatch, text.replace(", ", ",").split()))
    known = [match.groups() for match in matches if match[1] in _CONTAINERS and match[2] in _DTYPES]
    types = {ValueType(_CONTAINERS[start], _DTYPES[spelling]) for start, spelling in known}
    return tuple(sorted(types, key=lambda each: (each.container, ALL_DTYPES.index(each.dtype))))
