# PyTorch 2.16.0+cu132: pixel_unshuffle gives a wrong result: on fake tensors, result 0 has shape [0, 9, 2, 2], not [0
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    import ctypes, functools, numpy as np, torch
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
    from torch._subclasses.fake_tensor import FakeTensor
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.utils._pytree import tree_map_only
    def written_by(op):
        return [x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]
    def kernel(op, tensors):
        results = op(**tensors)
        return [tensors[name] for name in written_by(op) if name in tensors] if results is None else results
    @functools.cache
    def fake_mode():
        mode = FakeTensorMode(allow_fallback_kernels=False)
        mode.cache_enabled = False
        return mode
    def fake(x):
        return FakeTensor(fake_mode(), torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device='meta'), x.device)
    def on_fake_tensors(op, tensors):
        fakes = tree_map_only(torch.Tensor, fake, tensors)
        with fake_mode():
            return kernel(op, fakes)
    tensor = lambda values, dtype, layout=None: torch.tensor(values).to(dtype)
    torch.set_num_threads(1)
    op = torch.ops.aten.pixel_unshuffle.default
    arguments = lambda tensor: {
        'self': tensor(np.array([], 'float32').reshape([0, 1, 6, 6]), torch.float32),
        'downscale_factor': 3,
    }
    first, second, expected = arguments(tensor), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = tensors_in(kernel(op, first))
        fill_fresh_memory(0x3B)
        results = tensors_in(on_fake_tensors(op, second))
    except Exception as error:
        print(repr(error)[:1000])
        return "unsupported" if lacks_feature(error) else "refused" if expected is None else "refused in the other form"
    if len(results) != len(expected):
        return "wrong"
    want, got = expected[0], results[0]
    print("expected", want, "observed", got, sep="\n")
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return "wrong"
    return "right"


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
