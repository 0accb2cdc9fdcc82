# PyTorch 2.16.0+cu132: im2col gives a wrong result: with out= (transposed), result 0 is -7.3627119064331055 at [0, 0,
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
    tensor = lambda values, dtype, layout='contiguous': laid_out(values, dtype, layout, lambda count: np.empty(count, np.uint8))
    torch.set_num_threads(1)
    op = torch.ops.aten.im2col.default
    twin = torch.ops.aten.im2col.out
    arguments = lambda tensor: {
        'self': tensor(np.array([-8.478374, -1.7658259, -4.3228045, -2.400456, -7.950587, 3.6116052, -8.067647, -0.57349384, 3.1285105, -3.0336847, 5.106745, 1.1351377, 4.9473085, 5.7744465, -3.973022, 3.2707994, -3.8938508, 2.8211474, -4.7023954, 4.163121, 1.8220074, -3.522088, -4.414461, 2.3285136, 8.3972, 4.319086, -0.86907756, -0.43684494, 5.1154985, -6.255068, 2.9920397, -2.9821851, 5.2072277, -3.210485, 0.44502783, 3.0391326, 6.1850643, -1.3228505, 8.210626, -7.6144147, -1.605404, -8.974583, 0.7455597, 2.5540218, -3.6432605, 3.7379093, -1.4589812, -7.8208904, 6.909597, 5.54907, 4.5504694, 7.1789594, 3.3094802, 4.78521, 7.468499, -1.8133439, -7.01915, -4.426131, -1.2014161, -0.9889798, -0.060997725, 5.1576467, 2.887119, -6.654526, -2.7036486, -2.1172466, 5.4775224, -3.2650123, -3.765461, -1.4470239, -2.2893395, -2.2159457, -8.80597, 8.018886, 4.79001, -4.2586794, -5.6153946, 0.31310606, 5.127964, -6.458772, -3.3991218, 3.7644825, -5.805132, -1.0021505, -6.7868814, 8.347666, 4.851363, -8.318925, -4.9690237, 3.1903396, 0.49324536, 2.3850837, -7.362712, -4.818963, 4.083637, -6.862519, -1.8878138, 3.9577925, 4.6711516, 0.5595957, 2.609019, 4.003563, -1.0514216, -2.4590802, 6.872915, 8.773388, 4.1688128, -3.9342148, -7.8285956, -8.883143, 0.06226051, -3.453124, -2.264795, -1.2656143, 8.511414, 8.530888, -0.84146476, -2.702526, 4.3707314, -0.7181722, -8.563591, 2.933708, 8.61619, -7.134056, -1.9437636, 1.9517877, -7.328783, -7.705446, 6.7188015, -3.1868591, 5.2499466, 0.804579, 2.1958847, -5.998164, -1.92216, 5.936859, 4.127968, -2.602128, 1.1071697, 6.890564, -7.885776, 5.7811337, -2.7048607, -1.830922, 4.2827387, -7.476827, -1.3596268, 8.600601, 3.2391686, -3.327921], 'float32').reshape([2, 3, 5, 5]), torch.float32),
        'kernel_size': [2, 2], 'dilation': [1, 2], 'padding': [1, 1], 'stride': [1, 1],
    }
    first, second, expected = arguments(lambda values, dtype, layout=None: tensor(values, dtype)), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = tensors_in(kernel(op, first))
        fill_fresh_memory(0x3B)
        outs = [tensor(np.full(x.shape, 7), x.dtype, 'transposed') for x in expected]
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
    sys.exit(1 if seen in ["wrong"] else 0 if seen in ["right", "refused", "refused in the other form"] else 125)
