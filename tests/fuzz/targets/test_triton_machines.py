"""Faults planted in what Triton really emits for Hopper and for gfx942."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.reproducer import ORACLE_VARIABLES
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.targets.triton import architectures, judging
from fencepost.oracles.kernel import Assign, Buffer, Expr, For, Kernel, KernelCase, Launch, Scalar, Store, Write
from fencepost.oracles.kernel.language import arange, const, var
from fencepost.strategies.kernels.spans import cast, op
from fencepost.strategies.kernels.tensors import pointer

TARGET = targets.every()["triton-kernels"]
N = var("n")
ROW = op("*", var("m"), 128)
ROWS = Expr("expand", (arange(64),), (1,))
TILE = Expr("positions", (), (64, 64))


def factor(name, dtype="float16", stride=40503):
    return Buffer(name, dtype, stride, 65521, -1, levels=3, under_2gib=True)


def window(name, *corner):
    return Expr("descriptor_window", (var(name), *(const(each) if each == 0 else each for each in corner)), (2,))


def described(name, buffer, rows, columns, height=64):
    return Assign(name, Expr("descriptor", (pointer(buffer), rows, columns, const(512)), (height, 64)))


def by_descriptors(*flags, height=64):
    product = op("dot", op("read", window("a", ROW, var("i"))), op("read", window("b", var("i"), 0)), var("t"))
    body = (
        described("a", "x", const(120), N, height),
        described("b", "y", N, const(64)),
        described("c", "o", const(60), const(64), height),
        Assign("t", const(0, "float32", (height, 64))),
        For("i", const(0), N, const(64), (Assign("t", product),), flags=flags),
        Store(window("c", ROW, 0), cast(var("t"), "float16")),
    )
    buffers = (factor("x"), factor("y", stride=25033), Buffer("o", "float16"))
    return KernelCase(Kernel(buffers, (Scalar("n"), Scalar("m")), body), (Launch((1,), (300, 0)),), arch=90)


def by_pointers(arch, dtype="float16"):
    offsets = op("+", TILE, op("*", var("i"), 4096))
    a = Expr("load", (offsets, op("<", ROWS, N), const(0, dtype)), ("x",))
    body = (
        Assign("t", const(0, "float32", (64, 64))),
        For(
            "i", const(0), var("m"), const(1), (Assign("t", op("dot", a, Expr("load", (offsets,), ("y",)), var("t"))),)
        ),
        Write("o", TILE, op("+", var("t"), Expr("sum", (var("t"),), (1, 1)))),
    )
    buffers = (factor("x", dtype), factor("y", dtype, 25033), Buffer("o", "float32"))
    return KernelCase(Kernel(buffers, (Scalar("n"), Scalar("m")), body), (Launch((1,), (50, 4)),), arch=arch)


CASES = {
    "tma": by_descriptors(),
    "specialised": by_descriptors("warp_specialize", height=128),
    "wgmma": by_pointers(90),
    "fp8": by_pointers(90, "float8e4nv"),
    "amd": by_pointers("gfx942"),
    "amd fp8": by_pointers("gfx942", "float8e4b8"),
}


@pytest.fixture(scope="module")
def worker():
    with Worker(TARGET.system, Environment()) as started:
        yield started


@pytest.fixture(scope="module")
def compiled(worker):
    builds = {}

    def build(name):
        if name not in builds:
            (builds[name],) = worker.observe(TARGET.render(CASES[name]))
        return builds[name]

    return build


def code_of(build):
    return "llir" if "llir" in build.load.value else "ptx"


def planted(name, build, pattern, replacement):
    stage = code_of(build)
    damaged, count = re.subn(pattern, replacement, build.load.value[stage])
    assert count
    load = replace(build.load, value={**build.load.value, stage: damaged})
    (verdict,) = TARGET.judge(CASES[name], (replace(build, load=load),))
    return verdict.failure


@pytest.mark.parametrize(
    ("name", "used"),
    [
        ("tma", "cp.async.bulk.tensor"),
        ("specialised", "setmaxnreg"),
        ("wgmma", "wgmma.mma_async"),
        ("fp8", "f32.e4m3.e4m3"),
        ("amd", "buffer.load"),
        ("amd fp8", ".fp8.fp8"),
    ],
)
def test_real_code_passes(compiled, name, used):
    build = compiled(name)
    assert used in build.load.value[code_of(build)]
    assert [verdict.result for verdict in TARGET.judge(CASES[name], (build,))] == ["pass"]


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "kinds"),
    [
        ("tma", r"fence\.proxy\.async[^;]*;", "", "race"),
        ("tma", r"(@\S+ )?fence\.proxy\.tensormap[^;]*;", "", "race"),
        ("tma", r"bar\.sync[^;]*;", "", "race"),
        ("tma", r"mbarrier\.try_wait\S* (\w+),[^;]*;", r"setp.eq.u32 \1, 0, 0;", "race"),
        ("tma", r"wgmma\.wait_group[^;]*;", "", "race"),
        ("tma", r"(expect_tx[^;]*, )\d+;", r"\g<1>64;", "hang"),
        ("tma", r"(swizzle_mode[^;]*), 0x3;", r"\1, 0x0;", "wrong-result"),
        ("tma", r"(global_dim[^;]*, 0x1, )%r\d+;", r"\g<1>4096;", "out-of-bounds"),
        ("specialised", r"(@\S+ )?mbarrier\.arrive\.shared[^;]*;", "", "hang"),
        ("specialised", r"wgmma\.wait_group[^;]*;", "", "race"),
        ("wgmma", r"fence\.proxy\.async[^;]*;", "", "race"),
        ("wgmma", r"cp\.async\.wait_group[^;]*;", "", "race"),
        ("wgmma", r"(wgmma\.mma_async[^;]*), 0, 1;", r"\1, 1, 1;", "wrong-result race"),
        ("wgmma", r"(cp\.async\.cg[^;]*0x10), %r\d+;", r"\1;", "wrong-result out-of-bounds"),
        ("amd", r"\n.*call void @llvm\.amdgcn\.s\.barrier.*", "", "race"),
        ("amd", r"\n  fence .* release.*", "", "race"),
        (
            "amd",
            r"select i1 (\S+) (i32 \S+) i32 -2147483648",
            r"select i1 true, \2 i32 0",
            "wrong-result out-of-bounds",
        ),
        ("amd", r"(mfma\S*\()(<4 x half> %\w+), (<4 x half> %\w+)", r"\1\3, \2", "wrong-result"),
    ],
)
def test_planted_faults_are_caught(compiled, name, pattern, replacement, kinds):
    failure = planted(name, compiled(name), pattern, replacement)
    assert failure and failure.kind in kinds.split()


@pytest.mark.parametrize("name", ["specialised", "fp8", "amd"])
def test_a_reproducer_runs_the_machine_and_sees_right_code_as_right(compiled, name, tmp_path):
    build = compiled(name)
    pattern = r"\n  fence .* release.*" if name == "amd" else r"wgmma\.wait_group[^;]*;"
    what = Reproduction("planted", planted(name, build, pattern, ""), timeout=120, memory=8 << 30)
    (tmp_path / "repro.py").write_bytes(TARGET.reproducer(CASES[name], what)["repro.py"])
    done = subprocess.run([sys.executable, "repro.py"], cwd=tmp_path, env=ORACLE_VARIABLES, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_target_of_the_release_is_compiled_and_only_some_are_executed(worker):
    offered = architectures.features(worker.facts)
    assert offered.keys() == architectures.ARCHITECTURES.keys()
    kernel = Kernel((Buffer("o", "int32"),), (), (Write("o", arange(64), arange(64)),))
    only_compiled = set()
    for arch in offered:
        case = KernelCase(kernel, (Launch((1,), ()),), arch=arch, assembles=True)
        (verdict,) = TARGET.judge(case, worker.observe(TARGET.render(case)))
        assert verdict.result == "pass"
        if judging.ONLY_COMPILED in verdict.counts:
            only_compiled.add(arch)
    assert offered.keys() - only_compiled == {80, 86, 89, 90, "gfx942"}


@pytest.mark.parametrize("arch", [90, "gfx942"])
def test_findings_say_that_a_machine_has_not_met_its_hardware(arch):
    assert "not been compared with a GPU" in TARGET.settings(by_pointers(arch))["provider"]
