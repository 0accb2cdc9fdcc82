# IREE 3.14.0: generic crashes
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
    func.func @main(%in_x8: tensor<2x3xf32>, %in_v0: tensor<7x2xf32>) -> (tensor<2x2xf32>) {
      %0 = tensor.empty() : tensor<2x2xf32>
      %1 = arith.constant -3.402823466e+38 : f32
      %2 = linalg.fill ins(%1 : f32) outs(%0 : tensor<2x2xf32>) -> tensor<2x2xf32>
      %3 = linalg.generic {indexing_maps = [affine_map<(a, b, c) -> (b * 3 + 2, a)>, affine_map<(a, b, c) -> (a, c)>, affine_map<(a, b, c) -> (a, b)>], iterator_types = ["parallel", "parallel", "reduction"]}
          ins(%in_v0, %in_x8 : tensor<7x2xf32>, tensor<2x3xf32>) outs(%2 : tensor<2x2xf32>) {
      ^bb0(%a0: f32, %a1: f32, %o0: f32):
        %t0 = arith.maximumf %a0, %a1 : f32
        %r0 = arith.maximumf %o0, %t0 : f32
        linalg.yield %r0 : f32
      } -> (tensor<2x2xf32>)
      return %3 : tensor<2x2xf32>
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
    sys.exit(1 if seen in [-signal.SIGSEGV] else 0 if seen in ["right"] else 125)
