# IREE 3.14.0: rejected-valid in refusal + Gather (llvm translation failed for operation builtin unrealized)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys



def attempt():
    import numpy as np, iree.compiler, iree.runtime
    text = """
    func.func @main(%x0: tensor<1x3x2xi32>, %x1: tensor<3xi64>) -> (tensor<1x3xi32>) {
      %0 = tensor.extract_slice %x0[0, 0, 1] [1, 3, 1] [1, 1, 1] : tensor<1x3x2xi32> to tensor<1x3xi32>
      %1 = tensor.empty() : tensor<1x3xi32>
      %2 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
          ins(%x1 : tensor<3xi64>) outs(%1 : tensor<1x3xi32>) {
      ^bb0(%a0: i64, %o0: i32):
        %i0 = linalg.index 0 : index
        %i1 = arith.index_cast %a0 : i64 to index
        %r0 = tensor.extract %0[%i0, %i1] : tensor<1x3xi32>
        linalg.yield %r0 : i32
      } -> (tensor<1x3xi32>)
      return %2 : tensor<1x3xi32>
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
