# PyTorch 2.16.0+cu132: wrong-result in floordiv (simplify-with-ranges)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys



def attempt():
    from sympy import S, Symbol
    from torch._inductor.sizevars import SizeVarAllocator
    from torch.utils._sympy.functions import FloorDiv
    from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy
    s0 = Symbol("s0", integer=True, nonnegative=True)
    e = FloorDiv(s0, S(-2))
    bounds = {s0: ValueRanges(0, 1)}
    loops = {s0: 2}
    print(found := SizeVarAllocator().simplify_with_ranges(e, loops))
    return "right" if found.subs({s0: 1}) == -1 else "wrong"


if __name__ == "__main__":
    if "--child" in sys.argv:  # A crash or a hang is watched from the parent.
        signal.alarm(120)
        try:
            print("\n" + attempt(), flush=True)
        except Exception as error:
            print(repr(error), "\nunable", flush=True)
        os._exit(0)
    child = subprocess.run([sys.executable, __file__, "--child"], stdout=subprocess.PIPE)
    print(output := child.stdout.decode(errors="replace").strip() or f"ended with status {child.returncode}")
    seen = child.returncode or output.splitlines()[-1]
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right"] else 125)
