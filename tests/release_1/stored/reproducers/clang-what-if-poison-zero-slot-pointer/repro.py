# wrong-result in what-if + poison + zero-slot (pointer)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import importlib.util, os, signal, subprocess, sys, tempfile


def attempt():
    source = """\
    typedef unsigned long long u64;
    void *malloc(__SIZE_TYPE__), free(void *);
    typedef struct { unsigned int m0 : 1; } f_t;
    void f(f_t *p, const u64 *in, u64 *out) {
      out[0] = sizeof(f_t), out[1] = _Alignof(f_t);
      p->m0 = 1ull;
    }
    """
    clang = [os.environ.get("FENCEPOST_CC", "clang")]
    linker = [*clang, "-nostdlib"]
    if importlib.util.find_spec("ziglang") and "FENCEPOST_CC" not in os.environ:
        clang, linker = ([sys.executable, "-m", "ziglang", tool] for tool in ("clang", "ld.lld"))
    with tempfile.TemporaryDirectory() as folder:
        flags = "-std=gnu11 -w -S -emit-llvm -fno-discard-value-names -O2 --target=x86_64-linux-gnu -Xclang -disable-llvm-passes".split()
        if subprocess.run([*clang, "-x", "c", "-", *flags, "-o", f"{folder}/a"], input=source, text=True).returncode:
            return "crash"
        ir = open(f"{folder}/a").read()
    sys.path.append(os.environ.get("FENCEPOST_PTX") or subprocess.getoutput("fencepost ptx-path"))
    from llvm import Bits, Outcome, Region, Word, check  # fencepost's meaning of LLVM IR, which needs z3-solver
    regions = dict(p=Region.of(4, 4), inputs=Region.of(Word(256, 0x0)), out=Region.of(16))
    values = [Bits(label, region, start, Word(bits, want)) for label, region, start, bits, want in [('sizeof', 'out', 0, 64, 4), ('_Alignof', 'out', 64, 64, 4), ('p->m0', 'p', 0, 1, 1)]]
    print(found := check(ir, "f", regions, [Outcome(values, [])], uninitialised="poison", lowered="zero-slot"))
    return "wrong" if found else "right"


if __name__ == "__main__":
    if "--child" in sys.argv:  # A crash or a hang is watched from the parent.
        signal.alarm(182)
        try:
            print("\n" + attempt(), flush=True)
        except Exception as error:
            print(repr(error), "\nunable", flush=True)
        os._exit(0)
    child = subprocess.run([sys.executable, __file__, "--child"], stdout=subprocess.PIPE)
    print(output := child.stdout.decode(errors="replace").strip() or f"ended with status {child.returncode}")
    seen = child.returncode or output.splitlines()[-1]
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right"] else 125)
