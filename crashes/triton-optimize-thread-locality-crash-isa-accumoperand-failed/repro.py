# Triton 3.9.0: crash in optimize_thread_locality + for + reduce + unroll (isa accumoperand failed)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys

os.environ.update(TRITON_DEFAULT_FP_FUSION="1", TRITON_INTERPRET="0", TRITON_ALWAYS_COMPILE="1")


def attempt():
    global tl  # Triton looks a kernel's names up in its module.
    import numpy as np, triton, triton.language as tl
    from triton.backends import compiler
    @triton.jit
    def kernel(x, o):
        t = tl.full([2], 0.0, tl.float32)
        for i in tl.range(0, 5, loop_unroll_factor=2):
            t = t + tl.sum(tl.load(x + (tl.full([2, 1], 0, tl.int32) + tl.arange(0, 128)[None, :])), 1)
        tl.store(o + tl.arange(0, 2), t)
    types, ones, aligned = {'x': '*fp32', 'o': '*fp32'}, {}, [0, 1]
    hints = {(i,): [["tt.divisibility", 16]] for i in aligned}
    if triton.__version__.startswith("3.2"):
        known = {"tt.divisibility": aligned, "tt.equal_to": []}
        hints = compiler.AttrsDescriptor.from_dict({"arg_properties": known, "cls": "AttrsDescriptor"})
        types = {name: kind for name, kind in types.items() if name not in ones}
    options = {'num_warps': 4, 'num_stages': 3}
    source, target = triton.compiler.ASTSource(kernel, types, ones, hints), compiler.GPUTarget('cuda', 80, 32)
    try:
        triton.compile(source, target, options)
    except RuntimeError as error:
        print(error)
        return "crash"
    return "right"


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
    sys.exit(1 if seen in ["crash"] else 0 if seen in ["right"] else 125)
