# PyTorch 2.16.0+cu132: wrong-result in slice (huge-step)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    import numpy as np, torch
    def f(x0):
        y = torch.ops.aten.slice(x0, 0, 0, -1, 9223372036854775807)
        return [y]
    try:
        results = f(torch.tensor(np.array([1.0, 2.0, 3.0, 4.0, 5.0], np.float32)))
    except Exception as error:
        print(repr(error)[:1000])
        return "wrong" if type(error).__name__ == "Fault" else "refused"
    print(results)
    if [[list(x.shape) for x in r] if isinstance(r, (tuple, list)) else list(np.shape(r)) for r in results] != [[1]]:
        return "wrong"
    results = torch.utils._pytree.tree_map(lambda x: torch.as_tensor(x).cpu().numpy(), results)
    right = np.array_equal(results[0], np.array([1.0], np.float32))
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
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right", "refused"] else 125)
