# IREE 3.14.0: rejected-valid in refusal + Conv + DequantizeLinear (slice along dimension runs out bounds)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys



def attempt():
    import numpy as np, iree.compiler, iree.runtime
    text = """
    func.func @main(%x0: tensor<?x256x4x4xi8>, %x1: tensor<1x256x3x3xf32>) -> (tensor<?x1x1x1xf32>) {
      %0 = arith.constant 0 : index
      %1 = tensor.dim %x0, %0 : tensor<?x256x4x4xi8>
      %2 = arith.constant 5.000000000e-01 : f32
      %3 = arith.constant 1.000000000e+00 : f32
      %4 = tensor.empty(%1) : tensor<?x256x4x4xf32>
      %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
          ins(%x0 : tensor<?x256x4x4xi8>) outs(%4 : tensor<?x256x4x4xf32>) {
      ^bb0(%a0: i8, %o0: f32):
        %f = arith.sitofp %a0 : i8 to f32
        %s = arith.subf %f, %3 : f32
        %r0 = arith.mulf %s, %2 : f32
        linalg.yield %r0 : f32
      } -> (tensor<?x256x4x4xf32>)
      %6 = tensor.empty(%1) : tensor<?x1x1x1xf32>
      %7 = arith.constant 0.000000000e+00 : f32
      %8 = linalg.fill ins(%7 : f32) outs(%6 : tensor<?x1x1x1xf32>) -> tensor<?x1x1x1xf32>
      %9 = linalg.conv_2d_nchw_fchw {strides = dense<[2, 2]> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
          ins(%5, %x1 : tensor<?x256x4x4xf32>, tensor<1x256x3x3xf32>) outs(%8 : tensor<?x1x1x1xf32>) -> tensor<?x1x1x1xf32>
      return %9 : tensor<?x1x1x1xf32>
    }
    """
    try:
        binary = iree.compiler.compile_str(text, extra_args=["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"])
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
