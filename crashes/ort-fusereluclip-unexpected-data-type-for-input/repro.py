# ONNX Runtime 1.32.0: rejected-valid in Clip + Relu + FuseReluClip
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, pathlib, re, signal, subprocess, sys

os.environ.update(ORT_DISABLE_TELEMETRY="1", MALLOC_PERTURB_="165")

MODEL = r"""
<ir_version: 9, opset_import: ["": 18]>
main (int64[1] x0) => (int64[] v4)
<int64 c2 = {0}>
{
  v1 = Relu(x0)
  v4 = Clip(v1, c2)
}
"""


def attempt():
    import numpy as np, onnxruntime as ort
    try:
        import onnx.parser
        model = onnx.parser.parse_model(MODEL).SerializeToString()
    except ImportError:
        model = pathlib.Path(__file__).with_name("model.onnx").read_bytes()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    feed = {"x0": np.array([0], np.int64)}
    try:
        session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        print(results := session.run(None, feed))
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
    sys.exit(1 if seen in ["refused"] else 0 if seen in ["right"] else 125)
