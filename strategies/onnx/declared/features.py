"""The operators of `ai.onnx.ml` that prepare features, or map between labels."""

from typing import Any

import numpy as np

from ....oracles.tensor.case import Array, Shape
from ...roles import Choice, Data, Fixed, Indices, Scalar, as_type
from ..calls import Call, Context, Members, declare

_LISTS = {"float32": "floats", "int64": "int64s", "string": "strings"}
_SINGLES = {"float32": "float", "int64": "int64", "string": "string"}


def samples(c: Context, features: int) -> Shape:
    """A batch of them, or one with no batch axis."""
    return (features,) if c.one_in(4) else (c.extent(), features)


def labels(count: int, dtype: str) -> Array:
    """All different."""
    return as_type(np.arange(count) + 1, dtype)


@declare("Binarizer")
def binarize(c: Context) -> Call:
    return Call(Data(c.shape(c.rank())), threshold=c.optional(Scalar()))


@declare("Normalizer")
def normalize(c: Context) -> Call:
    return Call(Data(samples(c, c.extent())), norm=Choice(("MAX", "L1", "L2")))


@declare("Scaler")
def scale(c: Context) -> Call:
    features = c.extent()
    count = c.pick((features, 1))
    return Call(Data(samples(c, features)), offset=Data((count,)), scale=Data((count,)))


@declare("Imputer")
def impute(c: Context) -> Call:
    features = c.extent()
    dtype = c.dtype()
    missing = (1, 0) if dtype == "int64" else (1.0, np.nan)
    return Call(
        Data(samples(c, features), (*missing, 2)),
        **{
            f"imputed_value_{_LISTS[dtype]}": Data((c.pick((features, 1)),)),
            f"replaced_value_{_SINGLES[dtype]}": Scalar(missing),
        },
    )


@declare("FeatureVectorizer")
def concatenate(c: Context) -> Call:
    """An input is cut or padded to its stated size."""
    batch = c.extent()
    widths = c.shape(c.integer(1, 3))
    sizes = [c.extent() if c.one_in(4) else width for width in widths]
    return Call(*(Data((batch, width)) for width in widths), inputdimensions=sizes)


@declare("OneHotEncoder")
def one_hot(c: Context) -> Call:
    """With `zeros`, an element may be of no category."""
    count = c.extent()
    zeros = c.one_in(2)
    kind = "string" if c.dtype() == "string" else "int64"
    known = labels(count + zeros, kind).tolist()
    return Call(Data(c.shape(c.rank(1)), known), zeros=zeros, **{f"cats_{_LISTS[kind]}": labels(count, kind)})


@declare("CategoryMapper")
def map_categories(c: Context) -> Call:
    count = c.extent()
    return Call(
        Data(c.shape(c.rank()), range(count + 1)),
        cats_int64s=labels(count, "int64"),
        cats_strings=labels(count, "string"),
        default_int64=c.optional(Data(())),
        default_string=c.optional(Data(())),
    )


@declare("LabelEncoder")
def encode_labels(c: Context) -> Call:
    """Version 1 maps strings to their positions, or back. From version 4, keys and values may be tensors."""
    count = c.extent()
    source, target = c.dtype(), c.dtype("Y")
    attributes: dict[str, Any] = {"classes_strings": labels(count, "string")}
    if c.has("classes_strings"):
        return Call(
            Data(c.shape(c.rank()), range(count + 1)),
            default_int64=c.when(source == "string", Data(())),
            default_string=c.when(source != "string", Data(())),
            **attributes,
        )
    as_tensors = c.has("keys_tensor") and (c.one_in(2) or not {source, target} <= _LISTS.keys())
    if as_tensors:
        attributes["keys_tensor"] = Fixed(labels(count, source), dtype=source)
        attributes["values_tensor"] = Data((count,), dtype=target)
        attributes["default_tensor"] = Data((1,), dtype=target)
    else:
        attributes[f"keys_{_LISTS[source]}"] = labels(count, source)
        attributes[f"values_{_LISTS[target]}"] = Data((count,))
        attributes[f"default_{_SINGLES[target]}"] = c.optional(Data(()))
    return Call(Data(c.shape(c.rank()), range(count + 1)), **attributes)


@declare("CastMap")
def cast_map(c: Context) -> Call:
    """In the sparse form, the keys are positions in the result. Python cannot pass a map from integers to strings."""
    c.dtype(among=["float32"], container="int64-map")
    count = c.extent()
    size = count + c.integer(0, 3)
    entries = {"keys": Indices((count,), size, distinct=True), "values": Data((count,))}
    return Call(
        Members("int64-map", entries),
        cast_to=Choice(("TO_FLOAT", "TO_INT64", "TO_STRING")),
        map_form=Choice(("DENSE", "SPARSE")),
        max_map=size,
    )


@declare("DictVectorizer")
def vectorize_map(c: Context) -> Call:
    """Python passes every map of numbers as one of float32, and none from integers to strings."""
    container = c.pick(("int64-map", "string-map"))
    c.dtype(among=["float32"], container=container)
    kind = container.removesuffix("-map")
    count = c.extent()
    entries = {"keys": labels(count, kind), "values": Data((count,))}
    return Call(Members(container, entries), **{f"{kind}_vocabulary": labels(c.extent(), kind)})


@declare("ZipMap")
def zip_map(c: Context) -> Call:
    count = c.extent()
    kind = c.pick(("int64", "string"))
    return Call(Data(samples(c, count)), **{f"classlabels_{_LISTS[kind]}": labels(count, kind)})
