# Triton 3.9.0: wrong-result in rem + coalesce (lowering)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import importlib.util, os, signal, subprocess, sys

os.environ.update(TRITON_DEFAULT_FP_FUSION="1", TRITON_INTERPRET="0", TRITON_ALWAYS_COMPILE="1")


def attempt():
    global tl  # Triton looks a kernel's names up in its module.
    import numpy as np, triton, triton.language as tl
    from triton.backends import compiler
    @triton.jit
    def kernel(y, p):
        tl.store(p + tl.arange(0, 256), tl.load(y + ((tl.arange(0, 256).to(tl.int8).to(tl.int32) % 64) + 128)))
    types, ones, aligned = {'y': '*i32', 'p': '*i32'}, {}, [0, 1]
    hints = {(i,): [["tt.divisibility", 16]] for i in aligned}
    if triton.__version__.startswith("3.2"):
        known = {"tt.divisibility": aligned, "tt.equal_to": []}
        hints = compiler.AttrsDescriptor.from_dict({"arg_properties": known, "cls": "AttrsDescriptor"})
        types = {name: kind for name, kind in types.items() if name not in ones}
    options = {'num_warps': 4, 'num_stages': 3}
    source, target = triton.compiler.ASTSource(kernel, types, ones, hints), compiler.GPUTarget('cuda', 80, 32)
    arguments = {"y": (np.arange(192) % 100 + 1).astype(np.int32), "p": (np.arange(256) % 100 + 1).astype(np.int32)}
    if importlib.util.find_spec("torch") and (torch := importlib.import_module("torch")).cuda.is_available():
        on_gpu = {k: torch.tensor(v).cuda() for k, v in arguments.items() if np.ndim(v)}
        try:
            kernel[(1,)](**{**arguments, **on_gpu, **ones}, **options)
            arguments = {k: v.cpu().numpy() for k, v in on_gpu.items()}
        except RuntimeError as error:
            return "misaligned" if "misaligned" in str(error) else "out-of-bounds" if "illegal" in str(error) else "?"
    else:
        sys.path.append(os.environ.get("FENCEPOST_PTX") or subprocess.getoutput("fencepost ptx-path"))
        import ptx  # fencepost's PTX machine, which checks every access
        code = triton.compile(source, target, options)
        try:
            ptx.launch(code.asm["ptx"], (1,), arguments, shared=code.metadata.shared, skews={})
        except ptx.Fault as fault:
            print(fault)
            return fault.kind
    print("p[129:153] =", got := arguments["p"][129:153].tolist())
    if got != [66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89]:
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
