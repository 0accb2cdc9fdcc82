# IREE 3.14.0: rejected-valid in refusal + Slice (vulkan dispatch binding resolved empty buffer range)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys



def attempt():
    import numpy as np, iree.compiler, iree.runtime
    text = """
    func.func @main(%x0: tensor<?x?x5xi32>) -> (tensor<?x?x2xi32>) {
      %0 = arith.constant 0 : index
      %1 = tensor.dim %x0, %0 : tensor<?x?x5xi32>
      %2 = arith.constant 1 : index
      %3 = tensor.dim %x0, %2 : tensor<?x?x5xi32>
      %4 = tensor.extract_slice %x0[0, 0, 1] [%1, %3, 2] [1, 1, 2] : tensor<?x?x5xi32> to tensor<?x?x2xi32>
      return %4 : tensor<?x?x2xi32>
    }
    """
    try:
        binary = iree.compiler.compile_str(text, extra_args=["--iree-hal-target-backends=vulkan-spirv"])
    except iree.compiler.CompilerToolError as error:
        print(str(error)[:2000])
        return "crash" if "Stack dump" in str(error) or "Error code: -" in str(error) else "refused"
    iree.runtime.array_interop.BufferCompatibility = type('', (), dict(IMPORTABLE=0))  # Copy results by staging.
    context = iree.runtime.SystemContext(config=iree.runtime.Config("vulkan"))
    context.add_vm_module(module := iree.runtime.VmModule.copy_buffer(context.instance, binary))
    try:
        results = context.modules[module.name].main(np.zeros([0, 0, 5], np.int32))
        results = [np.array(each.to_host()) for each in [results]]
    except (RuntimeError, ValueError, IndexError) as error:
        print(error)
        return "refused"
    print(results)
    right = np.array_equal(results[0], np.zeros([0, 0, 2], np.int32))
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
