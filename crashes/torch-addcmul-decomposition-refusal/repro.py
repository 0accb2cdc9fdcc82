# PyTorch 2.16.0+cu132: addcmul refuses a valid input: by its decomposition, ValueError: value argument of type <class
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
    op = torch.ops.aten.addcmul.default
    arguments = lambda tensor: {
        'self': tensor(np.array([-8], 'int64').reshape([]), torch.int64),
        'tensor1': tensor(np.array([-2, -4, -2, -8, 4, -8, -1, 3, -3, 5, 1, 5, 6, -4, 3, -4, 3, -5, 4, 2, -4, -4, 2, 8, 4], 'int64').reshape([5, 5, 1]), torch.int64),
        'tensor2': tensor(np.array([-1, 0, 5, -6, 3], 'int64').reshape([1, 5]), torch.int64),
        'value': 3.14,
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
    sys.exit(1 if seen in ["refused in the other form"] else 0 if seen in ["right", "refused"] else 125)
