# race in reverse (line 16)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys

os.environ.update(TRITON_DEFAULT_FP_FUSION="1", TRITON_INTERPRET="0", TRITON_ALWAYS_COMPILE="1")


def attempt():
    import numpy as np
    sys.path.append(os.environ.get("FENCEPOST_PTX") or subprocess.getoutput("fencepost ptx-path"))
    import ptx, ttir  # fencepost's PTX machine, and its TTIR interpreter
    path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "kernel.ttir")
    grid, programs, arguments = (1, 1, 1), ((0, 0, 0),), [ttir.Pointer('x', 0), ttir.Pointer('scratch', 0), ttir.Pointer('out', 0)]
    buffers = dict(zip(['x', 'scratch', 'out'], np.load(os.path.join(os.path.dirname(path), "inputs.npz")).values()))
    module = ttir.read(open(path, encoding="utf-8").read())
    def meaning(order):
        return ttir.execute(module, module.kernel(), grid, arguments, buffers, programs=order, max_work=10**8)
    programs = programs or ttir.execution.programs_of(grid)
    for run in map(meaning, (programs, programs[::-1])):
        for fault in (*run.faults.values(), *ttir.races(run.events, ttir.Policy(True, True))):
            if fault.kind == "race":
                print(fault.description)
                return "wrong"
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
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right"] else 125)
