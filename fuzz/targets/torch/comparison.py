"""The last lines of a `repro.py` that holds PyTorch against itself."""

from ...worker.calls.torch_types import CallReport

_OF_FORMS = """\
if len(results) != len(expected):
    return "wrong"
want, got = expected[{output}], results[{output}]
print("expected", want, "observed", got, sep="\\n")
if (got.shape, got.dtype) != (want.shape, want.dtype):
    return "wrong\""""

_ELEMENTS = """\
want, got = ((x.int_repr() if x.is_quantized else x.to_dense()).flatten()[{element}].item() for x in (want, got))"""


def comparison(report: CallReport) -> list[str]:
    """Of the lists `expected` and `results`. The search has ruled out rounding, so one wrong element is enough."""
    if "output" not in report:
        return ['return "right"']
    lines = _OF_FORMS.format(output=report["output"]).splitlines()
    if (element := report.get("element")) is None:
        return [*lines, 'return "right"']
    slack = report.get("slack")
    agree = f"np.isclose(got, want, 0, {slack!r}, equal_nan=True)" if slack else "got == want"
    return [
        *lines,
        _ELEMENTS.format(element=element),
        f'return "right" if {agree} else "wrong"',
    ]
