"""All of Triton's `libdevice` and `tl.math`, and its casts, compiled for real and run on the PTX machine.

libdevice builds its functions from directed roundings, carries, tables and bit tricks, so a wrong instruction shows as
a wrong function. The references are mpmath's, and exact arithmetic.
"""

import functools
import importlib.util
import inspect
import itertools
import re
from typing import NamedTuple
from unittest import mock

import ml_dtypes
import numpy as np
import ptx_reference as isa
import pytest

from fencepost.oracles import ptx
from fencepost.oracles.ptx.arithmetic.syntax import Mnemonic

triton = pytest.importorskip("triton")
mp = pytest.importorskip("mpmath")
pytestmark = pytest.mark.slow

LANES = 32
DTYPES = {
    **{name: np.dtype(name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
    **{name: np.dtype(name) for name in ("float16", "float32", "float64")},
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    "float8e5": np.dtype(ml_dtypes.float8_e5m2),
    "float8e4nv": np.dtype(ml_dtypes.float8_e4m3fn),
}
FORMATS = {"float64": "f64", "float32": "f32", "float16": "f16", "bfloat16": "bf16", "float8e5": "e5m2"}
FORMATS["float8e4nv"] = "e4m3"


class Use(NamedTuple):
    name: str
    expression: str  # with a place for the operands
    operands: tuple[str, ...]
    result: str


def run(uses, inputs, folder, monkeypatch, capability=80):
    """One kernel computes them all. Each operand and result has a row of its own."""
    rows = [each for operands in inputs for each in operands]
    numbers = iter(range(len(rows)))

    def place(buffer, row, type_):
        return f"({buffer} + {row * LANES}).to(tl.pointer_type(tl.{type_})) + i"

    lines = ["import triton, triton.language as tl", "from triton.language.extra import libdevice", "@triton.jit"]
    lines += ["def kernel(x, y):", f"    i = tl.arange(0, {LANES})"]
    for row, use in enumerate(uses):
        operands = ", ".join(f"tl.load({place('x', next(numbers), each)})" for each in use.operands)
        lines.append(f"    tl.store({place('y', row, use.result)}, {use.expression.format(operands)})")
    (folder / "uses.py").write_text("\n".join(lines))
    specification = importlib.util.spec_from_file_location("uses", folder / "uses.py")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    target = triton.backends.compiler.GPUTarget("cuda", capability, 32)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(folder))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
    monkeypatch.setattr(type(triton.compiler.make_backend(target)), "make_cubin", lambda *arguments: b"")
    source = triton.compiler.ASTSource(module.kernel, {"x": "*i64", "y": "*i64"})
    text = triton.compile(source, target, {"num_warps": 1}).asm["ptx"]
    x = np.array([np.pad(each.view(np.uint8), (0, 8 * LANES - each.nbytes)) for each in rows])
    y = np.zeros((len(uses), 8 * LANES), np.uint8)
    ptx.launch(text, (1,), {"x": x, "y": y})
    return [row.view(DTYPES[use.result])[:LANES] for row, use in zip(y, uses, strict=True)]


def library():
    """Each function hands its table of types to `extern_elementwise`."""
    libdevice = importlib.import_module("triton.language.extra.cuda.libdevice")
    found = []

    def record(name, library_name, path, operands, table, **options):
        for given, (_, result) in table.items():
            types = [each.name.replace("fp", "float") for each in (*given, result)]
            found.append(Use(name, f"libdevice.{name}({{}})", tuple(types[:-1]), types[-1]))
        return mock.Mock()

    for name, function in inspect.getmembers(libdevice, inspect.isfunction):
        with mock.patch.object(libdevice.core, "extern_elementwise", functools.partial(record, name)):
            function.__wrapped__(*[None] * len(inspect.signature(function).parameters))
    return found


def nearest_away(x):
    return mp.sign(x) * mp.floor(abs(x) + 0.5)


def norm(*xs):
    return mp.sqrt(sum(x * x for x in xs))


APPROXIMATE = {
    **{
        name: getattr(mp, name)
        for name in ["sin", "cos", "tan", "sinpi", "cospi", "exp", "expm1", "log", "log10", "log1p", "sqrt"]
    },
    **{
        name: getattr(mp, name)
        for name in ["sinh", "cosh", "tanh", "asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"]
    },
    **{name: getattr(mp, name) for name in ["erf", "erfc", "erfinv", "floor", "ceil", "j0", "j1"]},
    **dict.fromkeys(("hypot", "norm3d", "norm4d"), norm),
    **dict.fromkeys(("rhypot", "rnorm3d", "rnorm4d"), lambda *xs: 1 / norm(*xs)),
    **dict.fromkeys(("rsqrt", "rsqrt_rn"), lambda x: 1 / mp.sqrt(x)),
    **dict.fromkeys(("rint", "llrint", "nearbyint"), mp.nint),
    **dict.fromkeys(("round", "llround"), nearest_away),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, n: x * 2**n),
    **dict.fromkeys(("logb", "ilogb"), lambda x: mp.frexp(x)[1] - 1),
    **dict.fromkeys(("divide", "fdiv"), lambda x, y: x / y),
    "rcp64h": lambda x: 1 / x,
    "exp2": lambda x: 2**x,
    "exp10": lambda x: 10**x,
    "log2": lambda x: mp.log(x, 2),
    "pow": mp.power,
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "rcbrt": lambda x: mp.sign(x) / mp.cbrt(abs(x)),
    "trunc": int,
    "saturatef": lambda x: min(max(x, 0), 1),
    "copysign": lambda x, y: abs(x) * mp.sign(y),
    "fdim": lambda x, y: max(x - y, 0),
    "fmod": lambda x, y: x - int(x / y) * y,
    "remainder": lambda x, y: x - mp.nint(x / y) * y,
    "fma": lambda x, y, z: x * y + z,
    "y0": lambda x: mp.bessely(0, x),
    "y1": lambda x: mp.bessely(1, x),
    "yn": mp.bessely,
    "jn": mp.besselj,
    "cyl_bessel_i0": lambda x: mp.besseli(0, x),
    "cyl_bessel_i1": lambda x: mp.besseli(1, x),
    "erfcx": lambda x: mp.exp(x * x) * mp.erfc(x),
    "erfcinv": lambda x: mp.erfinv(1 - x),
    "normcdf": mp.ncdf,
    "normcdfinv": lambda x: mp.sqrt(2) * mp.erfinv(2 * x - 1),
    "tgamma": mp.gamma,
    "lgamma": lambda x: mp.log(abs(mp.gamma(x))),
}
FRACTIONS = ("asin", "acos", "atanh", "erfinv", "erfcinv", "normcdfinv")
POSITIVE = ("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "rsqrt_rn", "pow", "y0", "y1", "yn", "acosh")
BESSEL = ("j0", "j1", "jn", "y0", "y1", "yn")


def bits_of(a):
    return [int(each) for each in a.view(f"u{a.itemsize}")]


def low_24(a):
    return (a << 8 >> 8).astype(np.int64)


def high_half(a, b):
    return a.astype(object) * b.astype(object) >> 8 * a.itemsize


def permuted(a, b, selectors):
    source = np.stack([a, b], -1).view(np.uint8)
    return np.take_along_axis(source, selectors[:, None] >> 4 * np.arange(4) & 7, -1).view(np.int32).ravel()


EXACT = {
    "abs": np.abs,
    "clz": lambda a: [8 * a.itemsize - each.bit_length() for each in bits_of(a)],
    "ffs": lambda a: [(each & -each).bit_length() for each in bits_of(a)],
    "popc": lambda a: [each.bit_count() for each in bits_of(a)],
    "brev": lambda a: np.array([int(f"{each:0{8 * a.itemsize}b}"[::-1], 2) for each in bits_of(a)], np.uint64),
    "byte_perm": permuted,
    "mulhi": high_half,
    "umulhi": high_half,
    "mul24": lambda a, b: low_24(a) * low_24(b),
    "sad": lambda a, b, c: abs(a.astype(np.int64) - b) + c,
    "hadd": lambda a, b: a.astype(np.int64) + b >> 1,
    "rhadd": lambda a, b: a.astype(np.int64) + b + 1 >> 1,
    "hiloint2double": lambda high, low: np.stack([low, high], -1).view(np.float64).ravel(),
    "double2loint": lambda a: a.view(np.int32)[::2],
    "double2hiint": lambda a: a.view(np.int32)[1::2],
    "nextafter": np.nextafter,
    **{"isnan": np.isnan, "isinf": np.isinf, "signbit": np.signbit, "finitef": np.isfinite, "isfinited": np.isfinite},
}
MODES = {"rn": "rn", "rz": "rz", "rd": "rm", "ru": "rp"}


def plain(name):
    return re.sub(r"^fast_(\w+)f$", r"\1", name)


def draw(source, name, type_):
    dtype = DTYPES[type_]
    if type_ not in FORMATS:
        if name in APPROXIMATE:  # an order or an exponent
            return source.integers(0, 6, LANES).astype(dtype)
        bits = source.integers(0, 2**64, LANES, np.uint64).astype(dtype)
        return bits >> source.integers(0, 8 * dtype.itemsize, LANES).astype(dtype) // 2
    values = source.uniform(0, 1, LANES) if name in FRACTIONS else 2 ** source.uniform(-6, 5, LANES)
    if name == "acosh":
        values += 1
    elif name in ("sin", "cos", "tan"):  # Large angles are reduced with a table and long multiplication.
        values[::2] *= 2 ** source.uniform(15, 120, LANES // 2)
    elif plain(name) in ("pow", "erfc", "erfcx", "normcdf"):
        values /= 4
    if plain(name) not in (*FRACTIONS, *POSITIVE) and not name.startswith("sqrt"):
        values *= source.choice([-1, 1], LANES)
    if name in ("isnan", "isinf", "finitef", "isfinited"):
        values[:3] = np.nan, np.inf, -np.inf
    return values.astype(dtype)


def ptx_type(type_):
    return FORMATS.get(type_) or f"{'u' if type_[0] == 'u' else 's'}{8 * DTYPES[type_].itemsize}"


def numbers(a, type_):
    return [isa.decode(each, FORMATS[type_]) for each in bits_of(a)] if type_ in FORMATS else a.tolist()


def converted(use, a, mode):
    to, source = ptx_type(use.result), ptx_type(use.operands[0])
    mode += "i" if source in isa.FIELDS and to not in isa.FIELDS else ""
    return [isa.converted(Mnemonic("cvt", (), frozenset({mode})), to, source, x) for x in numbers(a, use.operands[0])]


def is_right(use, operands, got):
    stem, _, suffix = use.name.rpartition("_")
    if use.name in EXACT:
        return got.tobytes() == np.array(EXACT[use.name](*operands)).astype(got.dtype).tobytes()
    if "_as_" in use.name:
        return got.tobytes() == operands[0].tobytes()
    if suffix in MODES and "2" in stem:
        if "2u" in stem:  # Triton declares these results as signed.
            use = use._replace(result=f"uint{8 * got.itemsize}")
            got = got.view(use.result)
        return numbers(got, use.result) == converted(use, operands[0], MODES[suffix])
    if suffix in MODES and stem in isa.FLOAT_OPCODES:
        mnemonic = Mnemonic(stem, (), frozenset({MODES[suffix]}))
        lanes = zip(*(numbers(each, use.result) for each in operands), strict=True)
        return numbers(got, use.result) == [isa.float_result(mnemonic, FORMATS[use.result], *each) for each in lanes]
    with mp.workprec(200 if use.name in ("sin", "cos", "tan", "fma") else 80):
        lanes = zip(*(each.tolist() for each in operands), strict=True)
        right = np.array([float(APPROXIMATE[plain(use.name)](*map(mp.mpf, each))) for each in lanes])
    if use.result not in FORMATS:
        return (got == right).all()
    is_coarse = use.name != plain(use.name) or use.expression.startswith("tl.math.exp")
    units = 2.0**-19 if use.name == "rcp64h" else np.finfo(got.dtype).eps * (64 if is_coarse else 6)
    if use.name in BESSEL:  # Beyond 8 their documented error is absolute.
        return np.allclose(got, right, units, 5e-12 if use.result == "float64" else 2.2e-6)
    scale = np.maximum(abs(right), 1) if use.name == "lgamma" else abs(right)
    return (abs(got - right) <= units * scale).all()


def test_every_function_of_libdevice_and_of_tl_math(tmp_path, monkeypatch):
    uses = library()
    assert len(uses) > 250
    for name in ["abs", "ceil", "cos", "erf", "exp", "exp2", "floor", "fma", "log", "log2", "rsqrt", "sin", "sqrt"]:
        for type_ in ("float32", "float64"):
            uses.append(Use(name, f"tl.math.{name}({{}})", (type_,) * (3 if name == "fma" else 1), type_))
    for name, count in (("div_rn", 2), ("fdiv", 2), ("sqrt_rn", 1)):
        uses.append(Use(name, f"tl.math.{name}({{}})", ("float32",) * count, "float32"))
    uses += [Use("umulhi", "tl.math.umulhi({})", (each, each), each) for each in ("uint32", "uint64")]
    source = np.random.default_rng(0)
    inputs = [[draw(source, use.name, each) for each in use.operands] for use in uses]
    results = run(uses, inputs, tmp_path, monkeypatch)
    wrong = [use for use, operands, got in zip(uses, inputs, results, strict=True) if not is_right(use, operands, got)]
    assert not wrong, " ".join(use.expression.format(",".join(use.operands)) for use in wrong)


@pytest.mark.parametrize("capability", [80, 89, 90])
def test_casts_between_all_types(tmp_path, monkeypatch, capability):
    """The values fit both types, since Triton leaves the rest undefined."""
    names = [each for each in DTYPES if capability > 80 or each != "float8e4nv"]
    uses = []
    for source, to in itertools.permutations(names, 2):
        if "float8" in source + to and ("int" in source + to or "float64" in (source, to) or source[:6] == to[:6]):
            continue  # Triton has no such cast.
        uses.append(Use("rz" if to not in FORMATS else "rn", f"{{}}.to(tl.{to})", (source,), to))
        if source == "float32" and to in ("float16", "bfloat16"):
            uses.append(Use("rz", f"{{}}.to(tl.{to}, fp_downcast_rounding='rtz')", (source,), to))
    random = np.random.default_rng(capability)
    inputs = []
    for use in uses:
        values = draw(random, "", use.operands[0])
        inputs.append([abs(values) if use.result[0] == "u" and use.operands[0] in FORMATS else values])
    results = run(uses, inputs, tmp_path, monkeypatch, capability)
    cases = zip(uses, inputs, results, strict=True)
    assert [use for use, (a,), got in cases if numbers(got, use.result) != converted(use, a, use.name)] == []
