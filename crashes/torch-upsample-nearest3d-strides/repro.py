# PyTorch 2.16.0+cu132: upsample_nearest3d gives a wrong result: with its operands in another layout, result 0 is -8 a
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
    QUANTIZED = {torch.quint8: torch.uint8, torch.qint8: torch.int8, torch.qint32: torch.int32}
    def strides_for(values, layout):
        axes = list(range(values.ndim))
        inner_first = {'transposed': axes, 'column-major': axes[-2:] + axes[-3::-1], 'channels-last': axes[1:2] + axes[:1:-1] + axes[:1]}.get(layout, axes[::-1])
        strides = [0] * values.ndim
        stride = 2 if layout == 'strided' else 1
        for axis in inner_first:
            if layout == 'overlapping' and values.size and (values == values.take([0], axis)).all():
                continue
            is_free = layout == 'unit-strides' and values.shape[axis] == 1
            strides[axis] = 77 + axis if is_free else stride
            stride *= max(1, values.shape[axis]) + (layout == 'padded-rows')
        return strides
    def laid_out(values, dtype, layout, allocate):
        """`allocate(count)` gives that many bytes as an array. Those between the elements are NaN to a float."""
        strides = strides_for(values, layout)
        offset = 3 if layout == 'offset' and values.size else 0
        count = offset + 1 + sum(((n - 1) * stride for n, stride in zip(values.shape, strides))) if values.size else 0
        memory = allocate(count * dtype.itemsize)
        memory[:] = 255 if dtype != torch.bool else 1
        flat = torch.from_numpy(memory).view(dtype) if count else torch.empty(0, dtype=dtype)
        tensor = flat.as_strided(values.shape, strides, offset)
        tensor = tensor.conj() if layout == 'conjugated' else tensor
        once = tuple((slice(None) if stride else slice(1) for stride in strides))
        tensor[once].copy_(torch.from_numpy(np.array(values[once])).to(dtype))
        return tensor
    def tensor_of(values, dtype, layout, allocate):
        tensor = laid_out(values, QUANTIZED.get(dtype, dtype), layout, allocate)
        if dtype not in QUANTIZED:
            return tensor
        empty = torch._empty_affine_quantized([0], scale=0.5, zero_point=1, dtype=dtype)
        return empty.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())
    tensor = lambda values, dtype, layout='contiguous': tensor_of(values, dtype, layout, lambda count: np.empty(count, np.uint8))
    torch.set_num_threads(1)
    op = torch.ops.aten.upsample_nearest3d.default
    arguments = lambda tensor: {
        'self': tensor(np.array([-8, -2, -4, -2, -8, 4], 'int8').reshape([2, 3, 1, 1, 1]), torch.qint8, 'transposed'),
        'output_size': [3, 3, 3], 'scales_d': None, 'scales_h': None, 'scales_w': None,
    }
    first, second, expected = arguments(lambda values, dtype, layout=None: tensor(values, dtype)), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = tensors_in(kernel(op, first))
        fill_fresh_memory(0x3B)
        results = tensors_in(kernel(op, second))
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
    return "right" if np.isclose(got, want, 0, 1.0, equal_nan=True) else "wrong"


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
