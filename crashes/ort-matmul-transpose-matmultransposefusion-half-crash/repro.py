# ONNX Runtime 1.32.0: crash in MatMul + Transpose + MatmulTransposeFusion
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import ctypes, mmap, os, pathlib, re, signal, subprocess, sys

os.environ.update(ORT_DISABLE_TELEMETRY="1", MALLOC_PERTURB_="165")

MODEL = r"""
<ir_version: 9, opset_import: ["": 13]>
main (float16[1, 1, 1] x0) => (float16[] v4)
<float16[1] v3 = {15360}>
{
  v1 = Transpose <perm = [1, 0, 2]> (x0)
  v4 = MatMul(v1, v3)
}
"""


def attempt():
    import numpy as np, onnxruntime as ort
    def guarded(a):  # A copy whose end touches an inaccessible page.
        pad, size = 1 << 20, (a.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, size + 2 * pad), np.uint8)
        for start in (0, pad + size):
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), pad, 0)
        np.copyto(copy := np.ndarray(a.shape, a.dtype, memory, pad + size - a.nbytes), a)
        return copy
    try:
        import onnx.parser
        model = onnx.parser.parse_model(MODEL).SerializeToString()
    except ImportError:
        model = pathlib.Path(__file__).with_name("model.onnx").read_bytes()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    feed = {"x0": guarded(np.array([[[1.0]]], np.float16))}
    try:
        session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        print(results := session.run(None, feed))
    except Exception as error:
        print(error)
        return "unsupported" if re.search(r"(?i)not.implemented|official support|only support|not (?:yet )?support|unsupported|only N can|default CPU EP|Provider type for", str(error)) else "refused"
    right = np.array_equal(results[0], np.array([[1.0]], np.float16))
    return "right" if right else "wrong"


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
    sys.exit(1 if seen in [-signal.SIGSEGV] else 0 if seen in ["right"] else 125)
