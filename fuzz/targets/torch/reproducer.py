"""`repro.py` for a tensor program in PyTorch."""

from typing import Any, cast

from ....oracles.expectation import Expectation, Returns
from ....oracles.tensor import Case
from ....oracles.tensor.case import Feed
from ....oracles.tensor.torch import source
from ...observation import Outcome
from ...reproducer import FIND_ORACLES, indented, script
from ...target import Reproduction
from ...worker.calls.torch_types import CallReport, CompileBuild, EagerBuild, EagerOracle
from ..excerpts import excerpt, with_imports_joined
from ..tensor.literals import WORDS, ending, literal
from .comparison import comparison
from .system import VARIABLES

_TRITON = f"""\
if torch.cuda.is_available():
    torch.set_default_device("cuda")
    options = {{}}
else:  # Inductor's kernels run on fencepost's PTX machine.
    {FIND_ORACLES}
    os.environ["FENCEPOST_PTX"] = sys.path[-1]
    machine = runpy.run_path(sys.path[-1] + "/../fuzz/worker/inductor_ptx.py")
    machine["install"]()
    options = machine["SETTINGS"]"""
_TRY = """\
try:
{calls}\
except Exception as error:
    print(repr(error)[:1000])
    return {word}"""
_MACHINES_WORD = 'getattr(error, "reproducer_word", "refused")  # The PTX machine\'s errors are not refusals.'
_READ = "[read_back(t) for t in torch.utils._pytree.tree_leaves(results) if torch.is_tensor(t) and t.numel() < 2**20]"
_ARRAYS = "results = torch.utils._pytree.tree_map(lambda x: torch.as_tensor(x).cpu().numpy(), results)"
_SHAPES = "[[list(x.shape) for x in r] if isinstance(r, (tuple, list)) else list(np.shape(r)) for r in results]"


def shapes_of(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [shapes_of(item) for item in value]
    return list(value["shape"] if isinstance(value, dict) else value.shape)


class _Writer:
    """The steps of `attempt()`. It notes the functions of `worker/calls/torch.py` that they use."""

    def __init__(self, case: Case, build: EagerBuild, what: Reproduction) -> None:
        self._case = case
        self._build = build
        self._failure = what.failure
        self._device = build["device"]
        self._used: set[str] = set()
        self.compiled = cast(CompileBuild, build) if "backend" in build else None
        backend = self.compiled["backend"] if self.compiled else None
        self.vector_bits = self.compiled["options"].get("cpp.simdlen") if self.compiled else None
        self._oracle = self.compiled["eager"] if self.compiled else None
        self._static = ["dynamic=False"] if self.compiled and not self.compiled["dynamic"] else []
        self.on_machine = backend == "triton" and self._device == "cpu"
        self._is_guarded = self._failure.kind == "out-of-bounds" and self._device == "cpu" and backend != "triton"

    def steps(self) -> list[str]:
        """As far as having `results`."""
        steps = [source.render(self._case.program).rstrip()]
        if self._oracle:
            steps += ["eager = f", self._use("allow_sizes_from_data")]
        steps += self._compilation()
        to_tensor = "torch.tensor"
        conversion = self._conversion()
        if conversion and self._case.program.inputs:
            to_tensor = "to_tensor"
            steps.append(f"to_tensor = lambda array: {conversion}")
        feeds = self._case.feeds[: self._failure.input_set + 1]
        if self._oracle:
            steps.append(self._runner(to_tensor, self._oracle))
            lists = [
                ", ".join(literal(feed[declared.name].array) for declared in self._case.program.inputs)
                for feed in feeds
            ]
            steps.append(f"input_sets = [{', '.join(f'[{arrays}]' for arrays in lists)}]")
            steps.append("expected = [run(eager, arrays) for arrays in input_sets][-1]")
            calls = ["for arrays in input_sets:", "    results = run(f, arrays)"]
        else:
            calls = [f"results = {self._call(feed, to_tensor)}" for feed in feeds]
        if self._device == "cuda":
            calls.append("torch.cuda.synchronize()")
        if self._failure.outcome.status == "died" and self._device == "cpu":
            self._used.add("read_back")
            calls.append(_READ)
        word = _MACHINES_WORD if self.on_machine else '"refused"'
        steps.append(_TRY.format(calls=indented("\n".join(calls)), word=word))
        numpy = excerpt("guard", "guarded") if self._is_guarded else "import numpy as np"
        calling = excerpt("torch", "torch", *self._used)
        if self._oracle:
            calling = with_imports_joined(f"{calling}\n{excerpt('torch_eager', 'effects')}")
        return [numpy, calling, *steps]

    def _runner(self, to_tensor: str, oracle: EagerOracle) -> str:
        tensor = f"{to_tensor}(x)"
        if self._build["layout"] != "contiguous":
            tensor = f"{self._use(self._build['layout'], 'x', to_tensor)} if slot == 0 and x.ndim else {tensor}"
        call = f"effects(f, [{tensor} for slot, x in enumerate(arrays)], backward={oracle['backward']})"
        if self._device == "cuda":
            call = self._use("call_with_default_device", '"cuda"', f"lambda: {call}")
        return f"run = lambda f, arrays: {call}"

    def _use(self, function: str, *arguments: str) -> str:
        self._used.add(function)
        return f"{function}({', '.join(arguments)})"

    def _compilation(self) -> list[str]:
        if self.compiled is None:
            return []
        if self.compiled["backend"] == "aot_eager":
            return ["f = " + self._use("compile_without_inductor", "f", *self._static)]
        if self.on_machine:
            return [_TRITON, "f = " + self._use("compile_with_inductor", "f", "options", *self._static)]
        options = repr(self.compiled["options"])
        if self.vector_bits:
            has_width = f"has_width = {self._use('has_vectors', str(self.vector_bits))}"
            return [
                has_width,
                "f = " + self._use("compile_with_inductor", "f", f"{options} if has_width else {{}}", *self._static),
            ]
        return ["f = " + self._use("compile_with_inductor", "f", options, *self._static)]

    def _conversion(self) -> str | None:
        """How `array` becomes a tensor, if `torch.tensor` alone will not do."""
        if self._is_guarded:
            return f'torch.from_numpy(guarded(array, "{self._build["guard"]}"))'
        if self._device in ("meta", "cuda"):
            return f'torch.tensor(array, device="{self._device}")'
        if self._device == "cpu" and self._build["layout"] == "transposed":  # As a guarded copy is, it is row-major.
            return "torch.tensor(array.copy())"
        return None

    def _call(self, feed: Feed, to_tensor: str) -> str:
        tensors = []
        for slot, declared in enumerate(self._case.program.inputs):
            array = feed[declared.name].array
            if slot == 0 and array.ndim and self._build["layout"] != "contiguous":
                tensors.append(self._use(self._build["layout"], literal(array), to_tensor))
            else:
                tensors.append(f"{to_tensor}({literal(array)})")
        if self._device == "fake":
            return self._use("call_on_fake_tensors", "f", *tensors)
        if self._device != "cpu" and (self.compiled or not tensors):
            return self._use("call_with_default_device", f'"{self._device}"', "f", *tensors)
        return f"f({', '.join(tensors)})"


def _checking(expectation: Expectation[Any], device: str) -> tuple[list[str], list[str]]:
    """As `ending`, for results that are tensors. Those of an invalid call may not be safe to print."""
    lines, right = ending(expectation)
    if not isinstance(expectation, Returns):
        return ["print(len(results), 'result')", *lines], right
    shapes = ["print(results)", f"if {_SHAPES} != {shapes_of(expectation.values)}:", '    return "wrong"']
    if device in ("meta", "fake"):
        return [*shapes, 'return "right"'], right
    return [*shapes, _ARRAYS, *lines], right


def _against_eager(outcome: Outcome) -> tuple[list[str], list[str]]:
    """As `ending`."""
    report = CallReport(**outcome.value[0]) if isinstance(outcome.value, list) else CallReport()
    if not report:  # A death or a refusal. With wrong results in its place, the script cannot tell.
        return [
            "torch.testing.assert_close(results, expected, rtol=2**-4, atol=2**-4, equal_nan=True)",
            'return "right"',
        ], ["right"]
    return comparison(report), ["right"]


def reproducer(
    case: Case, build: EagerBuild, expectation: Expectation[Any] | None, what: Reproduction
) -> dict[str, bytes]:
    """With no expectation, eager PyTorch gives it."""
    writer = _Writer(case, build, what)
    last_lines, right = _checking(expectation, build["device"]) if expectation else _against_eager(what.failure.outcome)
    if writer.vector_bits:  # With another width it may still show, but a right result says nothing.
        last_lines = [
            line.replace('"right"', '("right" if has_width else "not shown on this CPU")') for line in last_lines
        ]
    text = script(
        what,
        "def attempt():\n" + indented("\n".join([*writer.steps(), *last_lines])),
        wrong=WORDS.get(what.failure.kind, "wrong"),
        right=right,
        imports={"runpy"} if writer.on_machine else set(),
        variables=VARIABLES if writer.compiled else {},
    )
    return {"repro.py": text}
