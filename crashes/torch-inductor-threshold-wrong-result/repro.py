# PyTorch 2.16.0+cu132: threshold compiled by inductor gives a wrong result
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys

os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1", TRITON_DEFAULT_FP_FUSION="1")


def attempt():
    import numpy as np
    import torch
    def compile_with_inductor(function, options, dynamic=True):
        return torch.compile(function, dynamic=dynamic, fullgraph=True, options={'fx_graph_cache': False, **options})
    def allow_sizes_from_data(allowed=True):
        torch._dynamo.config.capture_scalar_outputs = allowed
        torch._dynamo.config.capture_dynamic_output_shape_ops = allowed
    def has_vectors(bits):
        """Inductor writes scalar code if it is asked for a width that this CPU lacks."""
        from torch._inductor.cpu_vec_isa import valid_vec_isa_list
        return any((isa.bit_width() == bits for isa in valid_vec_isa_list()))
    def effects(function, tensors, backward):
        """Its results, then its inputs as it leaves them, then with `backward` the gradients of the floating ones."""
        leaves = [tensor.requires_grad_() for tensor in tensors if backward and tensor.is_floating_point()]
        results = list(function(*tensors))
        outputs = [result for result in results if result.requires_grad]
        if not outputs:
            return results + tensors
        given = [(torch.arange(x.numel(), device=x.device) % 5 - 1).reshape(x.shape).to(x.dtype) for x in outputs]
        return results + tensors + list(torch.autograd.grad(outputs, leaves, given, materialize_grads=True))
    def f(v4):
        v5 = torch.nn.functional.threshold(v4, 1, -2)
        return [v5]
    eager = f
    allow_sizes_from_data()
    has_width = has_vectors(256)
    f = compile_with_inductor(f, {'cpp.simdlen': 256} if has_width else {}, dynamic=False)
    run = lambda f, arrays: effects(f, [torch.tensor(x) for slot, x in enumerate(arrays)], backward=False)
    input_sets = [[np.array([4, 1, 1, 4, 2, 1, 3, 7, 1, 4, 4, 4, 7, 0, 5, 5, 5, 5, 4, 3, 7, 4, 0, 2, 5, 2, 5, 1, 3, 0, 7, 0, 1, 7, 0, 2, 3, 2, 1, 4, 0, 2, 5, 4, 0, 4, 0, 0, 4, 4, 3, 1, 3, 3, 1, 0, 0, 7, 3, 1, 7, 7, 2, 2, 4, 1, 4, 2, 3, 7, 7, 0, 2, 0, 4, 0, 0, 5, 3, 5, 2, 1, 3, 5, 7, 3, 2, 5, 0, 7, 3, 5, 4, 7, 2, 4, 7, 3, 3, 2, 5, 7, 2, 2, 5, 5, 1, 4, 2, 5, 0, 2, 5, 1, 0, 7, 0, 1, 0, 2, 0, 1, 2, 2, 5, 7, 3, 7, 2, 0, 0, 0, 3, 7, 0, 0, 4, 3, 3, 1, 4], np.int64)]]
    expected = [run(eager, arrays) for arrays in input_sets][-1]
    try:
        for arrays in input_sets:
            results = run(f, arrays)
    except Exception as error:
        print(repr(error)[:1000])
        return "refused"
    if len(results) != len(expected):
        return "wrong"
    want, got = expected[0], results[0]
    print("expected", want, "observed", got, sep="\n")
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return "wrong"
    want, got = ((x.int_repr() if x.is_quantized else x.to_dense()).flatten()[0].item() for x in (want, got))
    return ("right" if has_width else "not shown on this CPU") if got == want else "wrong"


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
