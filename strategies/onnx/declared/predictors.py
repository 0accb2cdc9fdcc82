"""The linear models and support vector machines of `ai.onnx.ml`."""

from ....oracles.tensor.case import Array
from ...roles import Choice, Data, Flag, Partition, Scalar
from ..calls import Call, Context, declare
from .features import labels, samples

POST_TRANSFORM = Choice(("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"))
_KERNELS = ("LINEAR", "POLY", "RBF", "SIGMOID")


def class_labels(c: Context, count: int, integers: str = "classlabels_ints") -> dict[str, Array]:
    if c.one_in(2):
        return {"classlabels_strings": labels(count, "string")}
    return {integers: labels(count, "int64")}


@declare("LinearRegressor")
def linear_regressor(c: Context) -> Call:
    features, targets = c.shape(2)
    return Call(
        Data(samples(c, features)),
        coefficients=Data((targets * features,)),
        intercepts=c.optional(Data((targets,))),
        targets=targets,
        post_transform=c.optional(POST_TRANSFORM),
    )


@declare("LinearClassifier")
def linear_classifier(c: Context) -> Call:
    """Two classes may share one score."""
    features, classes = c.extent(), c.integer(2, 4)
    scores = 1 if classes == 2 and c.one_in(2) else classes
    return Call(
        Data(samples(c, features)),
        coefficients=Data((scores * features,)),
        intercepts=Data((scores,)),
        multi_class=c.optional(Flag()),
        post_transform=c.optional(POST_TRANSFORM),
        **class_labels(c, classes),
    )


@declare("SVMRegressor")
def support_vector_regressor(c: Context) -> Call:
    """With no support vectors it is a linear model."""
    features, vectors = c.extent(), c.integer(0, 4)
    return Call(
        Data(samples(c, features)),
        n_supports=vectors,
        support_vectors=c.when(vectors, Data((vectors * features,))),
        coefficients=Data((vectors or features,)),
        rho=Data((1,)),
        kernel_type=Choice(_KERNELS, None if vectors else "LINEAR"),
        kernel_params=Scalar(shape=(3,)),
        one_class=c.optional(Flag()),
        post_transform=c.optional(POST_TRANSFORM),
    )


@declare("SVMClassifier")
def support_vector_classifier(c: Context) -> Call:
    """It has one decision for each pair of classes. With no support vectors it is a linear model."""
    features, classes = c.extent(), c.integer(2, 4)
    is_linear = c.one_in(4)
    counts = [c.integer(1, 3) for _ in range(classes)]
    pairs = classes * (classes - 1) // 2
    has_probabilities = c.one_in(2) and not is_linear
    return Call(
        Data(samples(c, features)),
        vectors_per_class=c.when(not is_linear, Partition(counts)),
        support_vectors=c.when(not is_linear, Data((sum(counts) * features,))),
        coefficients=Data((classes * features if is_linear else (classes - 1) * sum(counts),)),
        rho=Data((1 if is_linear else pairs,)),
        prob_a=c.when(has_probabilities, Data((pairs,))),
        prob_b=c.when(has_probabilities, Data((pairs,))),
        kernel_type=Choice(_KERNELS, "LINEAR" if is_linear else None),
        kernel_params=Scalar(shape=(3,)),
        post_transform=c.optional(POST_TRANSFORM),
        **class_labels(c, classes),
    )
