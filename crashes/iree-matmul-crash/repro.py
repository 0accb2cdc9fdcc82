# IREE 3.14.0: matmul crashes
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
    func.func @main(%in_x1: tensor<1x1x1x1xi16>, %in_v3: tensor<?x?x?x?xi16>) -> (tensor<?x1x?x1xi32>) {
      %0 = arith.constant 0 : index
      %1 = tensor.dim %in_v3, %0 : tensor<?x?x?x?xi16>
      %2 = arith.constant 1 : index
      %3 = tensor.dim %in_v3, %2 : tensor<?x?x?x?xi16>
      %4 = arith.constant 2 : index
      %5 = tensor.dim %in_v3, %4 : tensor<?x?x?x?xi16>
      %6 = arith.constant 3 : index
      %7 = tensor.dim %in_v3, %6 : tensor<?x?x?x?xi16>
      %8 = tensor.empty(%1, %5) : tensor<?x1x?x1xi32>
      %9 = arith.constant 0 : i32
      %10 = linalg.fill ins(%9 : i32) outs(%8 : tensor<?x1x?x1xi32>) -> tensor<?x1x?x1xi32>
      %11 = linalg.mmt4d
          ins(%in_v3, %in_x1 : tensor<?x?x?x?xi16>, tensor<1x1x1x1xi16>) outs(%10 : tensor<?x1x?x1xi32>) -> tensor<?x1x?x1xi32>
      return %11 : tensor<?x1x?x1xi32>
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
    sys.exit(1 if seen in [-signal.SIGFPE] else 0 if seen in ["right"] else 125)
