# ONNX Runtime 1.32.0: DivMulFusion gives a wrong result with Div + Mul: integer
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, pathlib, re, signal, subprocess, sys

os.environ.update(ORT_DISABLE_TELEMETRY="1", MALLOC_PERTURB_="165")

MODEL = r"""<ir_version: 9, opset_import: ["": 13]>
main (int64 x8, int64[1] v7) => (int64[] v11)
<int64 c9 = {1}> {
  v10 = Div(c9, x8)
  v11 = Mul(v7, v10)
}"""


def attempt():
    import numpy as np
    import onnxruntime as ort
    def open_session(model, options, level, providers, **settings):
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        return ort.InferenceSession(model, options, providers, enable_fallback=False, **settings)
    try:
        import onnx.parser
        model = onnx.parser.parse_model(MODEL).SerializeToString()
    except ImportError:
        model = pathlib.Path(__file__).with_name("model.onnx").read_bytes()
    feed = {"x8": np.array(2, np.int64), "v7": np.array([2], np.int64)}
    try:
        results = open_session(model, ort.SessionOptions(), "ORT_ENABLE_BASIC", ["CPUExecutionProvider"]).run(None, feed)
        print(results)
    except Exception as error:
        print(error)
        return "unsupported" if re.search(r"(?i)not.implemented|official support|only support|not (?:yet )?support|unsupported|only N can|default CPU EP|Provider type for", str(error)) else "refused"
    right = np.array_equal(results[0], np.array([0], np.int64))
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
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right"] else 125)
