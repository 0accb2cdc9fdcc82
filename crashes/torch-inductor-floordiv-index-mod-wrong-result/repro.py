# PyTorch 2.16.0+cu132: wrong-result in inductor + floordiv + index + mod
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys

os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1", TRITON_DEFAULT_FP_FUSION="1")


def attempt():
    import numpy as np, torch
    def f(x2):
        v15 = x2.shape[0]
        v16 = torch.arange(v15)
        v17 = v16 // (-5)
        v18 = v17 // (-5)
        v19 = v18 // (-5)
        v22 = x2[v19]
        v23 = v22.shape[0]
        v24 = torch.arange(v23)
        v25 = v24 // (-5)
        v26 = v25 // (-5)
        v27 = v26 // (-5)
        v28 = v22.shape[0]
        v29 = v27 % v28
        v30 = v22[v29]
        return [v30]
    f = torch.compile(f, dynamic=True)
    try:
        results = f(torch.tensor(np.array([3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0, 17.0], np.float32)))
    except Exception as error:
        print(repr(error)[:1000])
        return "wrong" if type(error).__name__ == "Fault" else "refused"
    print(results)
    if [[list(x.shape) for x in r] if isinstance(r, (tuple, list)) else list(np.shape(r)) for r in results] != [[15]]:
        return "wrong"
    results = torch.utils._pytree.tree_map(lambda x: torch.as_tensor(x).cpu().numpy(), results)
    right = np.array_equal(results[0], np.full([15], 3.0, np.float32))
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
