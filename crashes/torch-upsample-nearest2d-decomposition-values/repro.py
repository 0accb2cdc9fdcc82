# PyTorch 2.16.0+cu132: upsample_nearest2d gives a wrong result: by its decomposition, result 0 is -8.478373527526855 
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
    def kernel(op, tensors):
        results = op(**tensors)
        return [tensors[name] for name in written_by(op) if name in tensors] if results is None else results
    def decomposed(op, tensors, table):
        """Defaults are left out, as the dispatcher does when it calls Python."""
        positional, keywords = ([], {})
        for x in reversed([x for x in op._schema.arguments if x.name in tensors]):
            value = tensors[x.name]
            is_default = x.has_default_value() and type(value) is type(x.default_value) and (value == x.default_value)
            if x.kwarg_only and (not is_default):
                keywords[x.name] = value
            elif not x.kwarg_only and (positional or not is_default):
                positional.insert(0, value)
        if op not in table or (results := table[op](*positional, **keywords)) is NotImplemented:
            raise NotImplementedError
        return results
    tensor = lambda values, dtype, layout=None: torch.tensor(values).to(dtype)
    from torch._decomp import decomposition_table as table
    torch.set_num_threads(1)
    op = torch.ops.aten.upsample_nearest2d.default
    arguments = lambda tensor: {
        'self': tensor(np.array([-8.478374, -1.7658259, -4.3228045, -2.400456, -7.950587, 3.6116052, -8.067647, -0.57349384, 3.1285105, -3.0336847, 5.106745, 1.1351377, 4.9473085, 5.7744465, -3.973022, 3.2707994, -3.8938508, 2.8211474, -4.7023954, 4.163121, 1.8220074, -3.522088, -4.414461, 2.3285136, 8.3972, 4.319086, -0.86907756, -0.43684494, 5.1154985, -6.255068, 2.9920397, -2.9821851, 5.2072277, -3.210485, 0.44502783, 3.0391326, 6.1850643, -1.3228505, 8.210626, -7.6144147, -1.605404, -8.974583, 0.7455597, 2.5540218, -3.6432605, 3.7379093, -1.4589812, -7.8208904, 6.909597, 5.54907, 4.5504694, 7.1789594, 3.3094802, 4.78521, 7.468499, -1.8133439, -7.01915, -4.426131, -1.2014161, -0.9889798, -0.060997725, 5.1576467, 2.887119, -6.654526, -2.7036486, -2.1172466, 5.4775224, -3.2650123, -3.765461, -1.4470239, -2.2893395, -2.2159457, -8.80597, 8.018886, 4.79001, -4.2586794, -5.6153946, 0.31310606, 5.127964, -6.458772, -3.3991218, 3.7644825, -5.805132, -1.0021505, -6.7868814, 8.347666, 4.851363, -8.318925, -4.9690237, 3.1903396, 0.49324536, 2.3850837, -7.362712, -4.818963, 4.083637, -6.862519], 'float32').reshape([2, 3, 4, 4]), torch.float32),
        'output_size': [6, 4], 'scales_h': 1.7, 'scales_w': 1.7,
    }
    first, second, expected = arguments(tensor), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = tensors_in(kernel(op, first))
        fill_fresh_memory(0x3B)
        results = tensors_in(decomposed(op, second, table))
    except Exception as error:
        print(repr(error)[:1000])
        return "unsupported" if lacks_feature(error) else "refused" if expected is None else "refused in the other form"
    if len(results) != len(expected):
        return "wrong"
    want, got = expected[0], results[0]
    print("expected", want, "observed", got, sep="\n")
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return "wrong"
    want, got = ((x.int_repr() if x.is_quantized else x.to_dense()).flatten()[1].item() for x in (want, got))
    return "right" if np.isclose(got, want, 0, 0.002191060222685337, equal_nan=True) else "wrong"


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
