# IREE 3.14.0: With branch, it refuses a valid input (failed legalize operation arith constant that was)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    from iree.compiler import api
    def new_session(flags):
        session = api.Session()
        session.context.enable_multithreading(False)
        session.set_flags(*flags)
        return session
    def compile_text(session, text, invocation=None):
        invocation = invocation or session.invocation()
        if not invocation.parse_source(api.Source.wrap_buffer(session, text.encode())):
            raise SyntaxError('the program does not parse')
        if not invocation.execute():
            raise ValueError('it does not compile')
        output = api.Output.open_membuffer()
        invocation.output_vm_bytecode(output)
        return bytes(output.map_memory())
    text = """
    func.func @main(%in_x0: tensor<1xf16>, %in_x1: tensor<1xf16>) -> (tensor<1xf16>) {
      %0 = arith.constant 0 : index
      %1 = tensor.extract %in_x0[%0] : tensor<1xf16>
      %2 = arith.constant 0.000000000e+00 : f16
      %3 = arith.cmpf ogt, %1, %2 : f16
      %8 = scf.if %3 -> (tensor<1xf16>) {
        %4 = tensor.empty() : tensor<1xf16>
        %5 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
            ins(%in_x0, %in_x1 : tensor<1xf16>, tensor<1xf16>) outs(%4 : tensor<1xf16>) {
        ^bb0(%a0: f16, %a1: f16, %o0: f16):
          %r0 = arith.minimumf %a0, %a1 : f16
          linalg.yield %r0 : f16
        } -> (tensor<1xf16>)
        scf.yield %5 : tensor<1xf16>
      } else {
        %6 = tensor.empty() : tensor<1xf16>
        %7 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
            ins(%in_x1, %in_x0 : tensor<1xf16>, tensor<1xf16>) outs(%6 : tensor<1xf16>) {
        ^bb0(%a0: f16, %a1: f16, %o0: f16):
          %r0 = arith.addf %a0, %a1 : f16
          linalg.yield %r0 : f16
        } -> (tensor<1xf16>)
        scf.yield %7 : tensor<1xf16>
      }
      return %8 : tensor<1xf16>
    }
    """
    session = new_session(["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic", "--iree-llvmcpu-debug-symbols=false", "--iree-input-type=none", "--iree-opt-data-tiling=false"])
    try:
        bytecode = compile_text(session, text)
    except ValueError:
        return "refused"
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
