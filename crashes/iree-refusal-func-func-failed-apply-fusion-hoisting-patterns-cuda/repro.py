# IREE 3.14.0: rejected-valid in refusal + Conv + DequantizeLinear (func func failed apply fusion hoisting patterns)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    import numpy as np, iree.compiler, iree.compiler.ir, iree.runtime
    text = """
    <
       ir_version: 9,
       opset_import: ["" : 18]
    >
    main (int8[n,4,14,14] x0, float[1,4,1,1] x1) => (float[?,1,7,7] v1) 
       <float c0 =  {0.5}, int8 c1 =  {1}, float[?,4,14,14] v0>
    {
       v0 = DequantizeLinear (x0, c0, c1)
       v1 = Conv <strides: ints = [2, 2]> (v0, x1)
    }
    """
    import onnx.parser
    from iree.compiler.extras import onnx_importer
    info = onnx_importer.ModelInfo(onnx.parser.parse_model(text))
    module = info.create_module(context=iree.compiler.ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    text = module.get_asm()
    try:
        binary = iree.compiler.compile_str(text, extra_args=["--iree-hal-target-backends=cuda", "--iree-cuda-target=sm_80"])
    except iree.compiler.CompilerToolError as error:
        print(str(error)[:2000])
        return "crash" if "Stack dump" in str(error) or "Error code: -" in str(error) else "refused"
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
    sys.exit(1 if seen in ["refused"] else 0 if seen in ["right"] else 125)
