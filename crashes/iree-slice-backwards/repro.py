# IREE 3.14.0: wrong-result in Slice (backwards)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys



def attempt():
    import numpy as np, iree.compiler, iree.runtime
    text = """
    func.func @main(%x0: tensor<2xf32>) -> (tensor<2xf32>) {
      %0 = tensor.extract_slice %x0[1] [2] [-1] : tensor<2xf32> to tensor<2xf32>
      return %0 : tensor<2xf32>
    }
    """
    try:
        binary = iree.compiler.compile_str(text, extra_args=["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"])
    except iree.compiler.CompilerToolError as error:
        print(str(error)[:2000])
        return "crash" if "Stack dump" in str(error) or "Error code: -" in str(error) else "refused"
    context = iree.runtime.SystemContext(config=iree.runtime.Config("local-sync"))
    context.add_vm_module(module := iree.runtime.VmModule.copy_buffer(context.instance, binary))
    try:
        results = context.modules[module.name].main(np.array([-3.0, -2.0], np.float32))
        results = [np.array(each.to_host()) for each in [results]]
    except (RuntimeError, ValueError, IndexError) as error:
        print(error)
        return "refused"
    print(results)
    right = np.array_equal(results[0], np.array([-2.0, -3.0], np.float32))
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
