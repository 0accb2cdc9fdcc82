# PyTorch 2.16.0+cu132: ctc_loss accesses memory out of bounds: aten.ctc_loss.IntList(log_probs=float32[50, 3, 1], tar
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
    def tensors_in(results):
        if isinstance(results, (list, tuple)):
            return [tensor for result in results for tensor in tensors_in(result)]
        return [torch.tensor(results) if isinstance(results, (int, float, complex)) else results]
    def written_by(op):
        return [x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]
    def kernel(op, tensors):
        results = op(**tensors)
        return [tensors[name] for name in written_by(op) if name in tensors] if results is None else results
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
    op = torch.ops.aten.ctc_loss.IntList
    arguments = lambda tensor: {
        'log_probs': tensor(np.array([-5.0843096, -13.320755, -9.629397, -15.436092, -14.251781, -8.869508, -8.364442, -0.13679522, -5.625901, -8.635422, -7.4254503, -2.1496794, -9.902432, -8.8586035, -8.981572, -16.304958, -10.305467, -17.367577, -13.885269, -14.776227, -2.3432703, -17.33826, -0.3758168, -5.673076, -15.129742, -1.5911975, -11.030839, -16.670467, -10.297452, -4.599712, -17.56013, -9.4839735, -5.147582, -12.317059, -7.98983, -12.336836, -14.84761, -1.7612641, -15.19996, -8.915044, -5.8119917, -13.839163, -4.463956, -16.283659, -0.21407104, -3.574341, -8.856736, -15.069125, -7.3050213, -4.3901873, -12.470555, -8.715997, -16.55176, -16.579897, -8.560012, -0.051860094, -8.00616, -4.7609634, -11.180013, -10.52131, -7.5568304, -11.11735, -1.0603367, -0.9551717, -13.564169, -3.8070912, -10.285509, -11.74296, -7.6655498, -9.359025, -11.692077, -5.2411795, -1.4306017, -7.956325, -7.1971245, -8.376672, -12.921935, -4.2892265, -0.7498217, -9.876494, -8.442127, -1.8023038, -1.6823983, -15.74903, -13.221852, -17.882292, -3.5415068, -2.029399, -12.329582, -6.166968, -6.088608, -16.011934, -4.6747127, -3.8525846, -8.070783, -7.3457646, -6.177346, -1.7850425, -0.31658, -6.9751725, -4.432405, -10.623346, -2.9028757, -11.808879, -15.687317, -1.9194257, -2.804017, -4.161026, -2.3127792, -5.071027, -3.0789456, -2.4746492, -10.997013, -6.624218, -4.7856817, -7.508403, -13.709052, -5.2882633, -0.64173484, -10.955183, -0.92233324, -7.706098, -5.930851, -13.233919, -17.120728, -13.108053, -9.4836445, -13.859674, -1.7435126, -15.518913, -15.820337, -12.950962, -1.6842437, -13.873905, -1.432426, -4.4981995, -10.1908045, -4.1684465, -4.5446424, -13.404245, -10.676189, -0.105696745, -3.663433, -13.219102, -11.243318, -3.7788892, -4.254328, -8.109906, -14.614306, -15.461411], 'float32').reshape([50, 3, 1]), torch.float32),
        'targets': tensor(np.array([9, 4, 6, 6, 5, 7, 5, 2, 3, 10, 14, 10, 5, 14, 3, 1, 9, 5, 9, 6, 9, 12, 1, 3, 11, 10, 1, 1, 12, 4, 6, 9, 7, 11, 10, 7, 2, 12, 3, 7, 7, 8, 4, 4, 10, 1, 8, 9, 8, 3, 2, 4, 5, 11, 9, 3, 10, 12, 6, 14, 7, 4, 10, 10, 8, 14, 2, 9, 3, 4, 7, 5, 13, 9, 6], 'int32'), torch.int32),
        'input_lengths': [50, 50, 50], 'target_lengths': [30, 25, 20], 'blank': 0, 'reduction': 1, 'zero_infinity': False,
    }
    first, second, expected = arguments(tensor), arguments(tensor), None
    try:
        fill_fresh_memory(0x55)
        expected = tensors_in(kernel(op, first))
        fill_fresh_memory(0x3B)
        results = []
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
