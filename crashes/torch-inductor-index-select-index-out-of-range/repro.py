# PyTorch 2.16.0+cu132: accepted-invalid in inductor + index_select (index-out-of-range)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys

os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1", TRITON_DEFAULT_FP_FUSION="1")


def attempt():
    import numpy as np, torch
    def f(x0, x1):
        v0 = x0.index_select(0, x1)
        return [v0]
    f = torch.compile(f, dynamic=True)
    try:
        results = f(torch.tensor(np.array([[-3.0, -2.0, -1.0], [0.0, 1.0, 2.0], [3.0, 4.0, 5.0], [6.0, 7.0, 8.0]], np.float32)), torch.tensor(np.array([1, 2, 3, -1], np.int64)))
    except Exception as error:
        print(repr(error)[:1000])
        return "wrong" if type(error).__name__ == "Fault" else "refused"
    print(len(results), 'result')
    return "accepted"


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
    sys.exit(1 if seen in ["accepted"] else 0 if seen in ["refused"] else 125)
