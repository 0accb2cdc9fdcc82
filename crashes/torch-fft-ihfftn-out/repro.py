# PyTorch 2.16.0+cu132: fft_ihfftn gives a wrong result: with out= (contiguous), result 0 is (7+0j) at [0], not (-0.18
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
    op = torch.ops.aten.fft_ihfftn.default
    twin = torch.ops.aten.fft_ihfftn.out
    arguments = lambda tensor: {
        'self': tensor(np.array([-8.478374, -1.7658259, -4.3228045, -2.400456, -7.950587, 3.6116052, -8.067647, -0.57349384, 3.1285105, -3.0336847, 5.106745, 1.1351377, 4.9473085, 5.7744465, -3.973022, 3.2707994, -3.8938508, 2.8211474, -4.7023954, 4.163121, 1.8220074, -3.522088, -4.414461, 2.3285136, 8.3972, 4.319086, -0.86907756, -0.43684494, 5.1154985, -6.255068, 2.9920397], 'float32'), torch.float32),
        's': None, 'dim': None, 'norm': None,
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
    return "right" if np.isclose(got, want, 0, 0.0003211075364906116, equal_nan=True) else "wrong"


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
