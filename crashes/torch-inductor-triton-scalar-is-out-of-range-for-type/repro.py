# PyTorch 2.16.0+cu132: rejected-valid in inductor-triton + arange + mul (of range for type)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, runpy, signal, subprocess, sys

os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1", TRITON_DEFAULT_FP_FUSION="1")


def attempt():
    import numpy as np, torch
    def f():
        v0 = torch.arange(0, 4, 1)
        v1 = v0 * torch.tensor([2147483648], dtype=torch.int64)
        return [v1]
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
    else:  # Inductor's kernels run on fencepost's PTX machine.
        sys.path.append(os.environ.get("FENCEPOST_PTX") or subprocess.getoutput("fencepost ptx-path"))
        os.environ["FENCEPOST_PTX"] = sys.path[-1]
        machine = runpy.run_path(sys.path[-1] + "/../fuzz/worker/inductor_ptx.py")
        machine["install"]()
        torch._inductor.config.patch(machine["SETTINGS"]).__enter__()
    f = torch.compile(f, dynamic=True)
    try:
        results = f()
    except Exception as error:
        print(repr(error)[:1000])
        return "wrong" if type(error).__name__ == "Fault" else "refused"
    print(results)
    if [[list(x.shape) for x in r] if isinstance(r, (tuple, list)) else list(np.shape(r)) for r in results] != [[4]]:
        return "wrong"
    results = torch.utils._pytree.tree_map(lambda x: torch.as_tensor(x).cpu().numpy(), results)
    right = np.array_equal(results[0], np.array([0, 2147483648, 4294967296, 6442450944], np.int64))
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
    sys.exit(1 if seen in ["refused"] else 0 if seen in ["right"] else 125)
