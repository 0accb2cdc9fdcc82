# PyTorch 2.16.0+cu132: col2im gives a wrong result: with out= (strided), result 0 is -0.8062186241149902 at [0, 0, 0,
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
    op = torch.ops.aten.col2im.default
    twin = torch.ops.aten.col2im.out
    arguments = lambda tensor: {
        'self': tensor(np.array([-1.5740062, -0.63573706, -0.27723935, -0.26869038, 0.27577093, -1.3674229, -0.17048153, 1.1228579, 0.2644368, -2.0453866, 0.42038375, 0.3470362, -1.6877744, 0.77386266, -1.464192, -1.5295504, 0.3023479, 0.356527, 1.5657543, -0.12348679, -0.3002591, 0.52935827, -1.5925547, 1.0554608, -0.6919751, 0.5683535, 0.13660116, 1.0680646, 0.41321695, -0.37912345, 0.2877331, -0.22393441, -0.73740804, 0.38821772, -0.7478464, -1.1953416, -0.54533124, -0.713276, 0.020978354, -0.32071632, -1.1165793, -1.5926063, 0.26184472, -1.0731734, -0.9747111, 0.10925033, 1.5823739, -0.31128415, -1.6598867, 2.2844794, -0.036501292, -0.121233866, -1.1469853, 0.16294605, 0.8147122, -0.44946197, 0.4631159, -1.1265178, -1.2546883, 1.6689816, 0.1771978, 0.4988726, 2.0097113, -0.56629103, -0.18726628, 0.2188342, -0.18006137, -1.2590369, -1.9372349, 1.0988337, 1.391092, 1.5110941, 0.7920753, -0.19176878, -0.5371105, -0.41255137, -0.17952317, 2.2282813, -0.56649554, 0.15756816, 0.714897, -0.22476627, -0.59042895, 0.51526713, 0.41272628, 0.889378, 0.13187383, 0.7000147, -1.5838945, -0.41544065, 0.37623522, -1.9550714, 0.1835998, -1.0182115, 0.26234806, -0.63979834, -0.638466, 0.070972815, 2.1940784, 0.07559137, 0.9895967, -0.47904408, 0.633262, -0.73945034, -1.0448964, -1.0245398, -0.24690573, -0.4172072, -0.7429839, -0.7937581, 0.71807724, 0.27860785, 0.047711875, -0.061048675, -0.13795519, 0.79220474, 0.8003812, -0.7747594, 0.30362028, -1.140889, -0.42092678, 0.3701981, 0.6053158, 0.26578394, 0.43304425, 1.2291746, -1.1657193, -0.18689877, -1.610139, -0.10225476, -0.45987314, 0.49367324, 0.70868087, 0.24200833, -0.73354024, -1.4739455, -2.7419317, -0.36158565, -0.5818231, 0.056149397, 0.8688957, -1.5784163, 1.331779, 1.1357671], 'float32').reshape([2, 12, 6]), torch.float32),
        'output_size': [5, 5], 'kernel_size': [2, 2], 'dilation': [2, 2], 'padding': [0, 0], 'stride': [1, 2],
    }
    first, second, expected = arguments(lambda values, dtype, layout=None: tensor(values, dtype)), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = tensors_in(kernel(op, first))
        fill_fresh_memory(0x3B)
        outs = [tensor(np.full(x.shape, 7), x.dtype, 'strided') for x in expected]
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
    return "right" if np.isclose(got, want, 0, 0.000756638590246439, equal_nan=True) else "wrong"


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
