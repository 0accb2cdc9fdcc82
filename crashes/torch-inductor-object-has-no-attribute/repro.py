# PyTorch 2.16.0+cu132: inductor refuses a valid input with flip + roll (object has no attribute)
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys

os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1", TRITON_DEFAULT_FP_FUSION="1")


def attempt():
    import numpy as np
    import torch
    def compile_with_inductor(function, options, dynamic=True):
        return torch.compile(function, dynamic=dynamic, fullgraph=True, options={'fx_graph_cache': False, **options})
    def has_vectors(bits):
        """Inductor writes scalar code if it is asked for a width that this CPU lacks."""
        from torch._inductor.cpu_vec_isa import valid_vec_isa_list
        return any((isa.bit_width() == bits for isa in valid_vec_isa_list()))
    def f(x0):
        v0 = x0.roll(-2, 0)
        v1 = v0.roll(5, 0)
        v2 = v1.flip(0)
        return [v2]
    has_width = has_vectors(256)
    f = compile_with_inductor(f, {'cpp.simdlen': 256} if has_width else {})
    try:
        results = f(torch.tensor(np.array([-3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], np.int64)))
    except Exception as error:
        print(repr(error)[:1000])
        return "refused"
    print(results)
    if [[list(x.shape) for x in r] if isinstance(r, (tuple, list)) else list(np.shape(r)) for r in results] != [[37]]:
        return "wrong"
    results = torch.utils._pytree.tree_map(lambda x: torch.as_tensor(x).cpu().numpy(), results)
    right = np.array_equal(results[0], np.array([7, 6, 5, 4, 3, 2, 1, 0, -1, -2, -3, -4, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, -1, -2, -3, 10, 9, 8], np.int64))
    return ("right" if has_width else "not shown on this CPU") if right else "wrong"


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
