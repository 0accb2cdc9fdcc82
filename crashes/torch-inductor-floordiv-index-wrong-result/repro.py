# PyTorch 2.16.0+cu132: wrong-result in inductor + floordiv + index
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys

os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1", TRITON_DEFAULT_FP_FUSION="1")


def attempt():
    import numpy as np, torch
    def f(x0):
        v3 = x0.shape[0]
        v4 = torch.arange(v3)
        v5 = v4 // (-5)
        v6 = v5 // (-5)
        v9 = x0[v6]
        return [v9]
    f = torch.compile(f, dynamic=True)
    try:
        results = f(torch.tensor(np.array([-3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], np.int64)))
    except Exception as error:
        print(repr(error)[:1000])
        return "wrong" if type(error).__name__ == "Fault" else "refused"
    print(results)
    if [[list(x.shape) for x in r] if isinstance(r, (tuple, list)) else list(np.shape(r)) for r in results] != [[37]]:
        return "wrong"
    results = torch.utils._pytree.tree_map(lambda x: torch.as_tensor(x).cpu().numpy(), results)
    right = np.array_equal(results[0], np.array([-3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2], np.int64))
    return "right" if right else "wrong"


if __name__ == "__main__":
    if "--child" in sys.argv:  # A crash or a hang is watched from the parent.
        signal.alarm(542)
        try:
            print("\n" + attempt(), flush=True)
        except Exception as error:
            print(repr(error), "\nunable", flush=True)
        os._exit(0)
    child = subprocess.run([sys.executable, __file__, "--child"], stdout=subprocess.PIPE)
    print(output := child.stdout.decode(errors="replace").strip() or f"ended with status {child.returncode}")
    seen = child.returncode or output.splitlines()[-1]
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right"] else 125)
