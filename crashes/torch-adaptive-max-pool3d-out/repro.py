# PyTorch 2.16.0+cu132: adaptive_max_pool3d gives a wrong result: with out= (channels-last), result 0 is 5.10674476623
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
    op = torch.ops.aten.adaptive_max_pool3d.default
    twin = torch.ops.aten.adaptive_max_pool3d.out
    arguments = lambda tensor: {
        'self': tensor(np.array([-8.478374, -1.7658259, -4.3228045, -2.400456, -7.950587, 3.6116052, -8.067647, -0.57349384, 3.1285105, -3.0336847, 5.106745, 1.1351377, 4.9473085, 5.7744465, -3.973022, 3.2707994, -3.8938508, 2.8211474, -4.7023954, 4.163121, 1.8220074, -3.522088, -4.414461, 2.3285136, 8.3972, 4.319086, -0.86907756, -0.43684494, 5.1154985, -6.255068, 2.9920397, -2.9821851, 5.2072277, -3.210485, 0.44502783, 3.0391326, 6.1850643, -1.3228505, 8.210626, -7.6144147, -1.605404, -8.974583, 0.7455597, 2.5540218, -3.6432605, 3.7379093, -1.4589812, -7.8208904, 6.909597, 5.54907, 4.5504694, 7.1789594, 3.3094802, 4.78521, 7.468499, -1.8133439, -7.01915, -4.426131, -1.2014161, -0.9889798, -0.060997725, 5.1576467, 2.887119, -6.654526, -2.7036486, -2.1172466, 5.4775224, -3.2650123, -3.765461, -1.4470239, -2.2893395, -2.2159457, -8.80597, 8.018886, 4.79001, -4.2586794, -5.6153946, 0.31310606, 5.127964, -6.458772, -3.3991218, 3.7644825, -5.805132, -1.0021505, -6.7868814, 8.347666, 4.851363, -8.318925, -4.9690237, 3.1903396, 0.49324536, 2.3850837, -7.362712, -4.818963, 4.083637, -6.862519, -1.8878138, 3.9577925, 4.6711516, 0.5595957, 2.609019, 4.003563, -1.0514216, -2.4590802, 6.872915, 8.773388, 4.1688128, -3.9342148, -7.8285956, -8.883143, 0.06226051, -3.453124, -2.264795, -1.2656143, 8.511414, 8.530888, -0.84146476, -2.702526, 4.3707314, -0.7181722, -8.563591, 2.933708, 8.61619, -7.134056, -1.9437636, 1.9517877, -7.328783, -7.705446, 6.7188015, -3.1868591, 5.2499466, 0.804579, 2.1958847, -5.998164, -1.92216, 5.936859, 4.127968, -2.602128, 1.1071697, 6.890564, -7.885776, 5.7811337, -2.7048607, -1.830922, 4.2827387, -7.476827, -1.3596268, 8.600601, 3.2391686, -3.327921, -1.960388, 7.097624, 3.4002695, 6.1008606, -5.7955594, 2.5947282, 1.6088233, 1.5688359, 8.356966, 4.982142, 6.2037253, 3.9518101, 3.7825584, -1.5654788, -7.943258, -7.602569, -5.6054306, -5.8269873, 4.2368, 2.7860856, -2.5662603, -6.8558335, 8.860183, 6.763072, 4.280237, 8.908514, -4.791671, -5.1253195, -5.2680798, -0.43572807, -7.9446483, 7.124773, 0.23152184, 4.4819574, -4.9425397, -0.92719674, 1.1837447, -2.4633484, 8.4951, -4.1118693, 2.794467, -6.106578, -1.0652694, -2.387696, 3.8831198, 6.2868824, 2.188868, -0.81715536, -2.3046193, 7.056263, -2.126597, 6.497251, -4.004391, 7.417506, 8.963968, 6.169381, 5.161906, 3.349812, -4.4252768, 0.107412815, 3.0989857, -2.3516922, 1.6134077, 5.2710867, -8.338795, -8.19182, -5.3852715, 1.09787, -1.6682214, 1.9394281, -2.140213, -5.8917413, 1.1949295, 6.095583, -5.403925, 7.8891826, 2.2150197, 8.874296, -8.249293, -8.614899, 3.0533762, -8.396015, -7.3754673, 4.5763516, 4.368869, -8.200987, 6.476207, -1.7500169, 6.681774, -5.281617, -8.557827, -5.966237, -1.3952508, -8.98852, -0.6132088, -4.4917517, -2.0947676, -0.0012799501, 0.50512326, -8.803639, 4.6293864, -5.516074, 5.484835, 8.246907, -3.001421, 1.010106, 4.9624257, -0.7130395, -7.5305367, 4.0428495, 4.2816887, -4.930738, -6.0598335, -1.5706383, 1.7645813, -4.551531, -0.21633732, -3.8891752, -3.5062459, -1.2316961, -3.4302857, 6.9133024, 2.364851, 8.054402, 8.126195, 1.4709781, -3.7442307, 5.472877, -0.31320262, 6.662543, -1.9217556, 7.958866, 1.1888355, -1.9996244, -5.871504, 6.6607103, 1.170663, 3.1132088], 'float32').reshape([1, 3, 4, 4, 6]), torch.float32),
        'output_size': [3, 4, 2],
    }
    first, second, expected = arguments(lambda values, dtype, layout=None: tensor(values, dtype)), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = tensors_in(kernel(op, first))
        fill_fresh_memory(0x3B)
        outs = [tensor(np.full(x.shape, 7), x.dtype, 'channels-last') for x in expected]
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
    return "right" if np.isclose(got, want, 0, 0.0021884688176214695, equal_nan=True) else "wrong"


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
