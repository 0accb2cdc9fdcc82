# PyTorch 2.16.0+cu132: _compute_linear_combination gives a wrong result: with out= (contiguous), result 0 is 5.256697
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    import ctypes, numpy as np, torch
    LIBC = ctypes.CDLL(None)
    def fill_fresh_memory(byte):
        """By glibc's M_PERTURB, whose low bits are the complement of the byte. None turns it off, as the value 0."""
        LIBC.mallopt(-6, 0 if byte is None else 256 | byte ^ 255)
    _NO_ANSWER = ('DataDependent', 'DynamicOutputShape', 'RecompileLimit', 'FailOnCacheLimit', 'Unsupported', 'NotImplemented')
    def lacks_feature(error):
        return any((part in type(error).__name__ for part in _NO_ANSWER)) or 'not implemented for' in str(error)
    def tensors_in(results):
        if isinstance(results, (list, tuple)):
            return [tensor for result in results for tensor in tensors_in(result)]
        return [torch.tensor(results) if isinstance(results, (int, float, complex)) else results]
    def written_by(op):
        return [x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]
    def call_twin(twin, tensors):
        """An `out=` form takes its result's type and device from that tensor, and so lacks those parameters."""
        twin(**{x.name: tensors[x.name] for x in twin._schema.arguments if x.name in tensors})
    def kernel(op, tensors):
        results = op(**tensors)
        return [tensors[name] for name in written_by(op) if name in tensors] if results is None else results
    tensor = lambda values, dtype, layout=None: torch.tensor(values).to(dtype)
    torch.set_num_threads(1)
    op = torch.ops.aten._compute_linear_combination.default
    twin = torch.ops.aten._compute_linear_combination.out
    arguments = lambda tensor: {
        'input': tensor(np.array([1.5409961, -0.2934289, -2.1787894, 0.56843126, -1.0845224, -1.3985955, 0.40334684, 0.83802634, -0.7192576, -0.40334353, -0.59663534, 0.18203649], 'float32').reshape([3, 4]), torch.float32),
        'coefficients': tensor(np.array([-0.8566746, 1.1006042, -1.0711874, 0.12270124, -0.5663175, 0.37311465], 'float32').reshape([2, 3]), torch.float32),
    }
    first, second, expected = arguments(lambda values, dtype, layout=None: tensor(values, dtype)), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = tensors_in(kernel(op, first))
        fill_fresh_memory(0x3B)
        outs = [tensor(np.full(x.shape, 7), x.dtype, 'contiguous') for x in expected]
        call_twin(twin, second | dict(zip(written_by(twin), outs)))
        results = [out.to(x.dtype) for out, x in zip(outs, expected)]
    except Exception as error:
        print(repr(error)[:1000])
        return "unsupported" if lacks_feature(error) else "refused" if expected is None else "refused in the other form"
    if len(results) != len(expected):
        return "wrong"
    want, got = expected[0], results[0]
    print("expected", want, "observed", got, sep="\n")
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return "wrong"
    want, got = ((x.int_repr() if x.is_quantized else x.to_dense()).flatten()[0].item() for x in (want, got))
    return "right" if np.isclose(got, want, 0, 0.0007201042026281357, equal_nan=True) else "wrong"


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
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right", "refused", "refused in the other form"] else 125)
