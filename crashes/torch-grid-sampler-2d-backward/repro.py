# PyTorch 2.16.0+cu132: grid_sampler_2d accesses memory out of bounds: aten.grid_sampler_2d(input=float32[2, 3, 5, 5],
# Exit status: 1 if it shows, 0 if the result is right, 125 if something else happens.
import os, signal, subprocess, sys


def attempt():
    import ctypes, mmap, numpy as np, torch
    LIBC = ctypes.CDLL(None)
    def fill_fresh_memory(byte):
        """By glibc's M_PERTURB, whose low bits are the complement of the byte. None turns it off, as the value 0."""
        LIBC.mallopt(-6, 0 if byte is None else 256 | byte ^ 255)
    _NO_ANSWER = ('DataDependent', 'DynamicOutputShape', 'RecompileLimit', 'FailOnCacheLimit', 'Unsupported', 'NotImplemented')
    def lacks_feature(error):
        return any((part in type(error).__name__ for part in _NO_ANSWER)) or 'not implemented for' in str(error)
    from torch.utils._pytree import tree_leaves
    def is_differentiable(value):
        return torch.is_tensor(value) and (value.is_floating_point() or value.is_complex())
    def gradients(op, tensors, to_tensor):
        """Of the first three floating operands. `to_tensor(values, dtype)` makes the gradient of each result."""
        inputs = [x.requires_grad_() for x in list(filter(is_differentiable, tree_leaves(tensors)))[:3]]
        results = [x for x in tree_leaves(op(**tensors)) if torch.is_tensor(x) and x.requires_grad]
        if not results:
            raise NotImplementedError
        given = [to_tensor(np.arange(min(x.numel(), 2 ** 16)).reshape(x.shape) % 7 - 2.0, x.dtype) for x in results]
        return torch.autograd.grad(results, inputs, given, allow_unused=True)
    def guarded_pages(nbytes, gap=1 << 20):
        memory = np.frombuffer(mmap.mmap(-1, nbytes + -nbytes % mmap.PAGESIZE + 2 * gap, mmap.MAP_PRIVATE), np.uint8)
        for guard in (memory[:gap], memory[-gap:]):
            if ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(gap), 0):
                raise MemoryError('mprotect failed')
        return memory[gap:-gap]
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
    tensor = lambda values, dtype, layout='contiguous': laid_out(values, dtype, layout, lambda count: guarded_pages(count + 1)[-count - 1 :][1:])
    torch.set_num_threads(1)
    op = torch.ops.aten.grid_sampler_2d.default
    arguments = lambda tensor: {
        'input': tensor(np.array([-1.884083, -0.39240575, -0.96062326, -0.5334346, -1.7667971, 0.8025789, -1.7928104, -0.12744308, 0.6952245, -0.67415214, 1.1348321, 0.25225282, 1.099402, 1.2832103, -0.8828938, 0.7268443, -0.8653002, 0.62692165, -1.0449767, 0.925138, 0.40489054, -0.78268623, -0.98099136, 0.5174475, 1.8660443, 0.9597969, -0.19312835, -0.097076654, 1.1367774, -1.3900151, 0.6648977, -0.6627078, 1.1571617, -0.71344113, 0.09889507, 0.6753628, 1.3744588, -0.29396677, 1.8245835, -1.6920922, -0.35675645, -1.9943516, 0.16567993, 0.56756043, -0.80961347, 0.8306465, -0.32421803, -1.7379756, 1.535466, 1.2331266, 1.0112154, 1.5953243, 0.73544, 1.06338, 1.6596665, -0.4029653, -1.5598111, -0.98358464, -0.26698136, -0.21977329, -0.01355505, 1.1461437, 0.641582, -1.4787836, -0.60081077, -0.47049928, 1.2172272, -0.7255583, -0.8367691, -0.32156086, -0.5087421, -0.49243236, -1.9568822, 1.7819746, 1.0644467, -0.9463732, -1.2478654, 0.069579124, 1.1395476, -1.4352827, -0.75536036, 0.83655167, -1.2900293, -0.22270012, -1.5081959, 1.8550367, 1.0780807, -1.84865, -1.1042275, 0.70896435, 0.10961008, 0.53001857, -1.6361582, -1.0708807, 0.907475, -1.5250041, -0.41951418, 0.87950945, 1.0380337, 0.1243546, 0.579782, 0.8896806, -0.23364925, -0.5464623, 1.5273144, 1.9496417, 0.9264028, -0.87426996, -1.7396879, -1.9740319, 0.013835669, -0.7673609, -0.5032878, -0.28124762, 1.8914251, 1.8957529, -0.18699217, -0.6005614, 0.97127366, -0.15959382, -1.9030201, 0.6519351, 1.9147089, -1.5853457, -0.43194747, 0.4337306, -1.6286185, -1.7123213, 1.493067, -0.7081909, 1.1666548, 0.17879534, 0.4879744, -1.3329253, -0.42714667, 1.3193021, 0.9173262, -0.57825065, 0.24603772, 1.5312364, -1.7523947, 1.2846963, -0.6010802, -0.40687156, 0.95171976, -1.6615171, -0.30213928, 1.9112446, 0.71981525, -0.73953795], 'float32').reshape([2, 3, 5, 5]), torch.float32),
        'grid': tensor(np.array([-np.inf, np.inf, -0.0, 1.0, -0.0, 1.0, 1.0, -np.inf, -1.0, np.inf, 1.0, -np.inf, 0.0, -np.inf, 0.0, 1.0, np.inf, np.nan, 2.5, np.nan, 2.5, -np.inf, -1.0, np.nan, np.inf, np.inf, -1.0, 0.0, np.nan, -1.0, -1.0, np.nan, 0.0, -1.0, -np.inf, -0.0, -0.0, np.nan, -1.0, -np.inf, 0.0, np.inf, -np.inf, -1.0, -1.0, 1.0, np.inf, -np.inf, 1.0, 2.5, 2.5, np.nan, 1.0, -1.0, np.inf, np.nan, -0.0, 1.0, 2.5, 2.5, 1.0, 0.0, 2.5, -np.inf, -0.0, -1.0, -np.inf, np.nan, 1.0, -np.inf, -0.0, 0.0, 2.5, np.inf, -np.inf, np.nan, 2.5, -np.inf, -np.inf, np.nan, -1.0, -np.inf, -np.inf, np.inf, 2.5, 0.0, 2.5, 2.5, 1.0, -1.0, 1.0, 1.0, np.inf, -1.0, -np.inf, -1.0, -1.0, np.inf, -np.inf, np.inf], 'float32').reshape([2, 5, 5, 2]), torch.float32),
        'interpolation_mode': 0, 'padding_mode': 2, 'align_corners': False,
    }
    first, second, expected = arguments(lambda values, dtype, layout=None: tensor(values, dtype)), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = gradients(op, first, tensor)
        fill_fresh_memory(0x3B)
        results = gradients(op, second, lambda values, dtype: tensor(values, dtype, 'contiguous'))
        [x.clone() for x in [*expected, *results] if torch.is_tensor(x) and x.numel() < 2**22]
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
    sys.exit(1 if seen in [-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT] else 0 if seen in ["right", "refused", "refused in the other form"] else 125)
