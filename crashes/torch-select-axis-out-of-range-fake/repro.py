# PyTorch 2.16.0+cu132: accepted-invalid in select (axis-out-of-range)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    import numpy as np, torch
    def f(x0):
        y = x0.select(-2, 0)
        return [y]
    fake = torch._subclasses.FakeTensorMode()
    f = lambda *xs, f=f: (ys := [*map(fake.from_tensor, xs)], fake.__enter__(), f(*ys))[2]
    try:
        results = f(torch.tensor(np.array([1.0], np.float32)))
    except Exception as error:
        print(repr(error)[:1000])
        return "wrong" if type(error).__name__ == "Fault" else "refused"
    print(len(results), 'result')
    return "accepted"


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
    sys.exit(1 if seen in ["accepted"] else 0 if seen in ["refused"] else 125)
