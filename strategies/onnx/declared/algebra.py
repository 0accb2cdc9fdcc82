"""Products and matrices."""

from typing import Any

from ....oracles.tensor.onnx.types import ALL_CODES
from ...chooser import Chooser
from ...roles import Axis, Choice, Data, Fixed, Flag
from ..calls import Call, Context, declare


@declare("Det")
def determinant(c: Context) -> Call:
    size = c.extent()
    return Call(Data((*c.shape(c.integer(0, 2), low=0), size, size)))


@declare("EyeLike")
def eye_like(c: Context) -> Call:
    shape = c.shape(2, low=0)
    codes = [ALL_CODES[each.dtype] for each in c.allowed("T2")]
    return Call(Data(shape), k=c.optional(Choice(range(-shape[0], shape[1] + 1))), dtype=c.optional(Choice(codes)))


@declare("CumProd")
def cumulative_product(c: Context) -> Call:
    shape = c.shape(c.rank(1), low=0)
    return Call(Data(shape), Axis(len(shape)), exclusive=c.optional(Flag()), reverse=c.optional(Flag()))


@declare("Einsum")
def einsum(c: Context) -> Call:
    """A label that a term repeats takes a diagonal. Without an arrow, the result is implied."""
    extents = {label: c.pick((2, 1, 3, 4)) for label in "ijkL"}
    batch = tuple(c.integer(1, 2) for _ in range(c.integer(0, 2)))
    ellipsis = "..." if batch or c.one_in(4) else ""
    terms = [[c.pick("ijkL") for _ in range(c.rank(0, 3))] for _ in range(c.pick((2, 1, 2, 3)))]
    shapes = [(*batch, *(extents[label] for label in term)) for term in terms]
    equation = ",".join(ellipsis + "".join(term) for term in terms)
    if not c.one_in(4) or not equation:
        used = sorted({label for term in terms for label in term})
        equation += f"->{ellipsis}" + "".join(c.shuffled(used)[: c.integer(0, len(used))])
    return Call(*map(Data, shapes), equation=_Equation(equation))


class _Equation(Fixed):
    def wrong(self, choose: Chooser, value: Any, dtype: str) -> Any:
        """With one symbol more, less or different."""
        place = choose.integer(0, len(value))
        symbol = choose.pick(("", "i", "j", "z", ",", "...", ".", "->", " ", "?"))
        return value[:place] + symbol + value[place + choose.integer(0, 1) :]
