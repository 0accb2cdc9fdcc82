# Triton 3.9.0: race in rewrite + lock (synchronisation)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys, tempfile

os.environ.update(TRITON_DEFAULT_FP_FUSION="1", TRITON_INTERPRET="0", TRITON_ALWAYS_COMPILE="1")


def attempt():
    global tl  # Triton looks a kernel's names up in its module.
    import numpy as np, triton, triton.language as tl
    from triton.backends import compiler
    @triton.jit
    def kernel(x, out, data0, flags0, n):
        p, r = tl.program_id(0), tl.arange(0, 128)
        v = tl.load(x + p * 128 + r)
        while tl.atomic_cas(flags0, 0, 1, sem="acquire", scope="gpu") != 0:
            pass
        tl.debug_barrier()
        w = tl.load(data0 + (127 - r)) + v
        tl.debug_barrier()
        tl.store(data0 + (127 - r), w)
        tl.debug_barrier()
        tl.atomic_xchg(flags0, 0, sem="release", scope="gpu")
        tl.store(out + p * 128 + r, v)
    types, ones, aligned = {'x': '*i32', 'out': '*i32', 'data0': '*i32', 'flags0': '*i32', 'n': 'i32'}, {}, [0, 1, 2, 3]
    hints = {(i,): [["tt.divisibility", 16]] for i in aligned}
    if triton.__version__.startswith("3.2"):
        known = {"tt.divisibility": aligned, "tt.equal_to": []}
        hints = compiler.AttrsDescriptor.from_dict({"arg_properties": known, "cls": "AttrsDescriptor"})
        types = {name: kind for name, kind in types.items() if name not in ones}
    options = {'num_warps': 4, 'num_stages': 3}
    source, target = triton.compiler.ASTSource(kernel, types, ones, hints), compiler.GPUTarget('cuda', 80, 32)
    backend, texts = type(triton.compiler.make_backend(target)), []
    def make_ttir(module, *rest, passes=backend.make_ttir):
        texts.append(module.str())
        module = passes(module, *rest)
        texts.append(module.str())
        with tempfile.NamedTemporaryFile() as file:
            if subprocess.run("sed 's/ release,/ relaxed,/; s/ acq_rel,/ relaxed,/'", shell=True, input=texts[-1].encode(), stdout=file).returncode:
                raise RuntimeError("the rewrite fails")
            context, module = module.context, triton._C.libtriton.ir.parse_mlir_module(file.name, module.context)
        module.context = context
        texts.append(module.str())
        return module
    backend.make_ttir = staticmethod(make_ttir)
    code = triton.compile(source, target, options)
    sys.path.append(os.environ.get("FENCEPOST_PTX") or subprocess.getoutput("fencepost ptx-path"))
    import ptx, ttir, ttir.lowered  # fencepost's PTX machine, and its TTIR interpreter
    arrays = {"x": np.arange(512, dtype="int32") % 1009, "out": np.arange(512, dtype="int32") % 3, "data0": np.arange(5120, dtype="int32") % 3, "flags0": np.arange(4, dtype="int32") % 1}
    def meaning(text):
        module = ttir.read(text)
        return ttir.execute(module, module.kernel(), (2,), [*map(ttir.Pointer, arrays), 125], arrays)
    run = meaning(texts[-2])
    results, touches = {name: array.copy() for name, array in arrays.items()}, []
    how = {"shared": code.metadata.shared, "seed": 1, "watch": touches.append}
    try:
        ptx.launch(code.asm["ptx"], (2,), {**results, "n": 125}, **how)
    except ptx.Fault as fault:
        print(fault)
        return "wrong"
    if found := ttir.lowered.lost_ordering(run.events, touches) or ttir.mismatch(run, results):
        print(found)
        return "wrong"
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
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right"] else 125)
