"""What the running build of ONNX Runtime says of its operators."""

from __future__ import annotations

from typing import Any

from onnxruntime.capi import _pybind_state as state

from .calls.ort_types import Kernel, Schema


def kernels() -> list[Kernel]:
    return [
        Kernel(
            domain=kernel.domain,
            op=kernel.op_name,
            first=kernel.version_range[0],
            last=kernel.version_range[1],
            types={name: " ".join(types) for name, types in kernel.type_constraints.items()},
        )
        for kernel in getattr(state, "get_all_opkernel_def", list)()
        if kernel.provider == "CPUExecutionProvider"
    ]


def schemas(of: list[Kernel]) -> list[Schema]:
    operators = {(kernel["domain"], kernel["op"]) for kernel in of}
    every = getattr(state, "get_all_operator_schema", list)()
    return [_schema(schema) for schema in every if (schema.domain, schema.name) in operators]


def _schema(schema: Any) -> Schema:
    return Schema(
        domain=schema.domain,
        op=schema.name,
        since=schema.since_version,
        inputs=[(formal.name, formal.typeStr, formal.option.name) for formal in schema.inputs],
        outputs=[(formal.name, formal.typeStr, formal.option.name) for formal in schema.outputs],
        attributes=[(name, formal.type.name, formal.required) for name, formal in schema.attributes.items()],
        types={each.type_param_str: " ".join(each.allowed_type_strs) for each in schema.type_constraints},
    )
