# IREE 3.14.0: matmul gives a wrong result
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    import iree.runtime, numpy as np
    from iree.compiler import api
    RUN_ERRORS = (RuntimeError, ValueError, IndexError)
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
    def load_module(bytecode, config):
        module = iree.runtime.VmModule.copy_buffer(config.vm_instance, bytecode)
        return iree.runtime.load_vm_module(module, config)
    def call(main, arrays):
        returned = main(*arrays)
        results = returned if isinstance(returned, (list, tuple)) else [returned]
        return [np.array(result.to_host()) for result in results]
    text = """
    func.func @main(%in_x3: tensor<1x1x4x9xf32>, %in_v0: tensor<1x1x5x9xf32>) -> (tensor<1x1x5x4xf32>) {
      %0 = tensor.empty() : tensor<1x1x5x4xf32>
      %1 = arith.constant 0.000000000e+00 : f32
      %2 = linalg.fill ins(%1 : f32) outs(%0 : tensor<1x1x5x4xf32>) -> tensor<1x1x5x4xf32>
      %3 = linalg.mmt4d
          ins(%in_v0, %in_x3 : tensor<1x1x5x9xf32>, tensor<1x1x4x9xf32>) outs(%2 : tensor<1x1x5x4xf32>) -> tensor<1x1x5x4xf32>
      return %3 : tensor<1x1x5x4xf32>
    }
    """
    session = new_session(["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic", "--iree-llvmcpu-debug-symbols=false", "--iree-input-type=none", "--iree-opt-data-tiling=false"])
    try:
        bytecode = compile_text(session, text)
    except ValueError:
        return "refused"
    config = iree.runtime.Config("local-sync")
    try:
        results = call(load_module(bytecode, config)["main"], [np.array([[[[1.0, 3.0, -2.0, 2.0, -2.0, 2.0, 2.0, 1.0, 0.0], [3.0, 2.0, 1.0, 1.0, 1.0, 1.0, 2.0, 3.0, -1.0], [-3.0, -1.0, -3.0, 1.0, 0.0, -1.0, 3.0, 3.0, 0.0], [1.0, -1.0, 0.0, 0.0, -1.0, 1.0, 0.0, 1.0, -2.0]]]], np.float32), np.array([[[[2.0, -3.0, -3.0, 4.0, -3.0, -2.0, -1.0, -4.0, 3.0], [-12.0, -1.0, -5.0, 1.0, -2.0, -2.0, -1.0, 4.0, -3.0], [4.0, -1.0, -4.0, -5.0, -5.0, 3.0, 3.0, 4.0, 3.0], [-8.0, 5.0, -5.0, 1.0, 3.0, -1.0, 1.0, 0.0, -11.0], [-2.0, 1.0, -4.0, -6.0, -8.0, 3.0, -1.0, -6.0, 8.0]]]], np.float32)])
    except RUN_ERRORS as error:
        print(error)
        return "refused"
    print(results)
    right = np.array_equal(results[0], np.array([[[[3.0, -21.0, -3.0, -4.0], [-1.0, -33.0, 64.0, -1.0], [25.0, 14.0, 14.0, 11.0], [13.0, -3.0, 39.0, 5.0], [11.0, -47.0, -13.0, -14.0]]]], np.float32))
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
