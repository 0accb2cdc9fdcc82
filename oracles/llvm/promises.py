"""What attributes and metadata say of one value. A broken promise makes it poison, or the behaviour undefined."""

import functools

from .memory import NULL, Pointer, Scalar, Value, derived, lanewise
from .operations import in_float_classes, outside_range
from .paths import Path
from .reader import Module
from .syntax import Attributes, Outside, Type
from .tokens import alignment_of, integers

_OF_POINTERS = ("nonnull", "align", "dereferenceable", "dereferenceable_or_null")


def metadata_as_attributes(flags: Attributes, module: Module) -> Attributes:
    """Each of these kinds means for a result what the attribute of its name does."""
    kinds = ("noundef", "range", "nofpclass", *_OF_POINTERS)
    return {kind: module.metadata(flags[f"!{kind}"][0]) for kind in kinds if f"!{kind}" in flags}


def promised(x: Value, type_: Type, attributes: Attributes, path: Path, where: str) -> Value:
    if not attributes:
        return x
    if "range" in attributes:
        x = lanewise(functools.partial(_in_range, bounds=integers(attributes["range"])), x)
    if "nofpclass" in attributes:
        x = _not_in_classes(x, type_, attributes["nofpclass"])
    if any(name in attributes for name in _OF_POINTERS):
        x = lanewise(lambda each: _pointer(each, attributes, path, where), x)
    if "noundef" in attributes or "dereferenceable" in attributes or "dereferenceable_or_null" in attributes:
        x = path.defined(x, where)
    return x


def _in_range(x: Value, bounds: list[int]) -> Value:
    if not isinstance(x, Scalar):
        raise Outside("`range` on a pointer")
    return derived(x.word, outside_range(x.word, bounds), x)


def _not_in_classes(x: Value, type_: Type, classes: list[str]) -> Value:
    if isinstance(x, list):
        return [_not_in_classes(each, member, classes) for each, member in zip(x, type_.elements, strict=True)]
    if not isinstance(x, Scalar):
        raise Outside("`nofpclass` on a pointer")
    return derived(x.word, in_float_classes(x.word, type_, classes), x)


def _pointer(x: Value, attributes: Attributes, path: Path, where: str) -> Value:
    if isinstance(x, Scalar) and x.is_indeterminate:
        return NULL._replace(poison="it was undef or poison")
    if not isinstance(x, Pointer):
        raise Outside("an integer used as a pointer")
    is_null = (x.region, x.offset) == (NULL.region, 0)
    for name in ("dereferenceable",) if is_null else ("dereferenceable", "dereferenceable_or_null"):
        if name in attributes:
            what = f"`{name}` on {where}"
            path.require_inside(path.pointer(x, what), integers(attributes[name])[0], what)
    if "nonnull" in attributes and is_null:
        return x._replace(poison=f"null is `nonnull` in {where}")
    if "align" in attributes and not path.is_aligned(x, alignment := alignment_of(attributes["align"])):
        return x._replace(poison=f"byte {x.offset} of {x.region} is misaligned for `align {alignment}` in {where}")
    return x
