# IREE 3.14.0: branch gives a wrong result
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
    func.func @main(%in_x0: tensor<1xi16>) -> (tensor<1xi16>) {
      %0 = arith.constant 0 : index
      %1 = tensor.extract %in_x0[%0] : tensor<1xi16>
      %2 = arith.constant 0 : i16
      %3 = arith.cmpi sgt, %1, %2 : i16
      %6 = scf.if %3 -> (tensor<1xi16>) {
        %4 = tensor.empty() : tensor<1xi16>
        %5 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
            ins(%in_x0, %in_x0 : tensor<1xi16>, tensor<1xi16>) outs(%4 : tensor<1xi16>) {
        ^bb0(%a0: i16, %a1: i16, %o0: i16):
          %r0 = arith.addi %a0, %a1 : i16
          linalg.yield %r0 : i16
        } -> (tensor<1xi16>)
        scf.yield %5 : tensor<1xi16>
      } else {
        scf.yield %in_x0 : tensor<1xi16>
      }
      return %6 : tensor<1xi16>
    }
    """
    session = new_session(["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic", "--iree-llvmcpu-debug-symbols=false", "--iree-input-type=none", "--iree-opt-data-tiling=false"])
    try:
        bytecode = compile_text(session, text)
    except ValueError:
        return "refused"
    config = iree.runtime.Config("local-sync")
    try:
        results = call(load_module(bytecode, config)["main"], [np.array([-3], np.int16)])
    except RUN_ERRORS as error:
        print(error)
        return "refused"
    print(results)
    right = np.array_equal(results[0], np.array([-3], np.int16))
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
