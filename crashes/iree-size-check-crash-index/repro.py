# IREE 3.14.0: crash in size-check (index)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, re, signal, subprocess, sys



def attempt():
    from iree.compiler import ir, passmanager
    text = """
    func.func @f(%n: index) {
      %a0 = "memref.alloca"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<index>
      return
    }
    """
    with ir.Context():
        module = ir.Module.parse(text)
        try:
            passmanager.PassManager.parse("builtin.module(func.func(iree-llvmcpu-check-ir-before-llvm-conversion))").run(module.operation)
        except ir.MLIRError as error:
            print(error)
            return "right" if False and set(re.findall(r"(?:Got|uses) (-?\d+) bytes", str(error))) <= {"8"} else "wrong"
    print("accepted")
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
