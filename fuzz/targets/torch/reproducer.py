"""`repro.py` for a tensor program in PyTorch."""

from typing import Any

from ....oracles.expectation import Expectation, Returns
from ....oracles.tensor import Case
from ....oracles.tensor.torch import source
from ...reproducer import FIND_ORACLES, indented, script
from ...target import Reproduction
from ..tensor.literals import WORDS, ending, literal
from .system import VARIABLES

_GUARDED = """\
def guarded(a):  # One element too far is an inaccessible page.
    size = (a.nbytes // 4096 + 1) * 4096
    memory = mmap.mmap(-1, size + 2**21)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    [ctypes.CDLL(None).mprotect(ctypes.c_void_p(base + at), 2**20, 0) for at in (0, size + 2**20)]
    (placed := np.ndarray(a.shape, a.dtype, memory, 2**20{end}))[...] = a
    return torch.from_numpy(placed)"""
_TRITON = f"""\
if torch.cuda.is_available():
    torch.set_default_device("cuda")
else:  # Inductor's kernels run on fencepost's PTX machine.
    {FIND_ORACLES}
    os.environ["FENCEPOST_PTX"] = sys.path[-1]
    machine = runpy.run_path(sys.path[-1] + "/../fuzz/worker/inductor_ptx.py")
    machine["install"]()
    torch._inductor.config.patch(machine["SETTINGS"]).__enter__()"""
_CALL = """\
try:
{calls}
except Exception as error:
    print(repr(error)[:1000])
    return "wrong" if type(error).__name__ == "Fault" else "refused"
print(results)"""
_ARRAYS = "results = torch.utils._pytree.tree_map(lambda x: torch.as_tensor(x).cpu().numpy(), results)"
_SHAPES = "[[list(x.shape) for x in r] if isinstance(r, (tuple, list)) else list(np.shape(r)) for r in results]"


def _argument(text: str, rank: int, layout: str, make: str) -> str:
    if layout == "transposed" and rank:
        return make.format(f"{text}.T.copy()") + f".permute({list(range(rank))[::-1]})"
    return make.format(f"{text}.repeat(2, -1)") + "[..., ::2]" if layout == "strided" and rank else make.format(text)


def shapes_of(value: Any) -> Any:
    return (
        [shapes_of(each) for each in value]
        if isinstance(value, list | tuple)
        else list(value["shape"] if isinstance(value, dict) else value.shape)
    )


def reproducer(
    case: Case, build: dict[str, Any], expectation: Expectation[Any], what: Reproduction
) -> dict[str, bytes]:
    failure, device, backend = what.failure, build["device"], build.get("backend")
    guarded = failure.kind == "out-of-bounds" and device == "cpu" and backend != "triton"
    steps = ["import numpy as np, torch", source.render(case.program).rstrip()]
    steps += [_GUARDED.format(end=" + size - a.nbytes" * (build["guard"] == "end"))] * guarded
    steps += (
        [_TRITON]
        if backend == "triton" and device == "cpu"
        else [f'torch.set_default_device("{device}")'] * (device in ("meta", "cuda"))
    )
    steps += ["fake = torch._subclasses.FakeTensorMode()"] * (device == "fake")
    if backend:
        steps.append("f = torch.compile(f, dynamic=True" + ', backend="aot_eager"' * (backend == "aot_eager") + ")")
    if device == "fake":
        steps.append("f = lambda *xs, f=f: (ys := [*map(fake.from_tensor, xs)], fake.__enter__(), f(*ys))[2]")
    calls = []
    for feed in case.feeds[: failure.input_set + 1]:
        arrays, make = (
            [feed[each.name].array for each in case.program.inputs],
            "guarded({})" if guarded else "torch.tensor({})",
        )
        given = (
            _argument(literal(each), each.ndim, build["layout"] * (not at), make) for at, each in enumerate(arrays)
        )
        calls.append(f"results = f({', '.join(given)})")
    calls += ["torch.cuda.synchronize()"] * (device == "cuda")
    steps.append(
        _CALL.format(calls=indented("\n".join(calls)).rstrip()).replace(
            "print(results)",
            "print(len(results), 'result')" if not isinstance(expectation, Returns) else "print(results)",
        )
    )
    if failure.outcome.status == "died" and device == "cpu":  # A view that was wrongly accepted faults when it is read.
        steps.append("[each.clone() for each in results if torch.is_tensor(each) and each.numel() < 2**20]")
    lines, right = ending(expectation)
    if isinstance(expectation, Returns):
        check = [f"if {_SHAPES} != {shapes_of(expectation.values)}:", '    return "wrong"']
        lines = [*check, 'return "right"'] if device in ("meta", "fake") else [*check, _ARRAYS, *lines]
    body = "def attempt():\n" + indented("\n".join([*steps, *lines]))
    imports = {name for name in ("ctypes", "mmap", "runpy") if f"{name}." in body}
    wrong = WORDS.get(failure.kind, "wrong")
    return {
        "repro.py": script(
            what, body, wrong=wrong, right=right, imports=imports, variables=VARIABLES if backend else {}
        )
    }
