"""`fencepost cache`, on environments that uv really builds from small local wheels."""

import hashlib
import os
import subprocess
import sys
import time
import zipfile

import filelock
import pytest

from fencepost.fuzz.cli import main
from fencepost.fuzz.runner import cache, pruning
from fencepost.fuzz.runner.disk_usage import DiskUsage
from fencepost.fuzz.runner.installing import built_python

MIB = 1 << 20
DAY = 86400
FIRST = "a" * 20
SECOND = "b" * 20


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("FENCEPOST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))  # The user's own uv cache is then cache/uv.
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def command(capsys):
    def call(*arguments, status=0):
        assert main(["cache", *arguments]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return call


def write(path, content=b"x", days_ago=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    then = time.time() - days_ago * DAY
    os.utime(path, (then, then))
    return path


def environment(root, name, requirements, days_ago=0):
    """Just what every release of fencepost leaves to mark an environment as whole."""
    folder = root / "environments" / name
    write(folder / "bin" / "python")
    write(folder / "ready", f"{requirements}\n".encode(), days_ago)
    return folder


def wheel(folder, name):
    path = folder / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}/__init__.py", "")
        archive.writestr(f"{name}/data", os.urandom(4 * MIB))
        archive.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(
            f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return str(path)


def start_run(*requirements):
    """A process that has its environment, and ends when its input does."""
    code = (
        "import sys; from fencepost.fuzz.runner.installing import built_python;"
        "print(built_python(sys.argv[1:], [], [], len), flush=True); sys.stdin.read()"
    )
    run = subprocess.Popen(
        [sys.executable, "-c", code, *requirements], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    return run, run.stdout.readline().strip()


def test_an_empty_cache(root, command):
    assert command() == f"nothing is cached in {root}\n"
    assert command("prune", "--all") == "freed 0 B\n"
    assert not root.exists()


def test_the_listing_counts_a_linked_file_once(root, command):
    first = environment(root, FIRST, "toy==1", days_ago=40)
    second = environment(root, SECOND, "toy==2, numpy")
    library = write(first / "library", os.urandom(4 * MIB))
    os.link(library, first / "again")
    os.link(library, second / "library")
    write(root / "blocks" / f"{FIRST}.npz")
    write(root / "branches" / ("c" * 24))
    _, older, newer, blocks, branches, total = (line.split() for line in command().splitlines())
    day = time.strftime("%Y-%m-%d", time.localtime((first / "ready").stat().st_mtime))
    assert older[:3] == [FIRST, "toy==1", day]
    assert newer[:3] == [SECOND, "toy==2,", "numpy"]
    assert older[-2:] == newer[-2:] == ["4.0", "MiB"]
    assert (blocks[0], branches[0]) == ("blocks", "branches")
    assert 4 <= float(total[0]) < 4.2


def test_an_environment_of_the_first_release_is_reused_and_the_use_is_noted(root, command):
    key = hashlib.sha256(repr((sys.version, sys.base_prefix, ["numpy==2", "toy==1"])).encode()).hexdigest()[:20]
    folder = environment(root, key, "toy==1, numpy==2", days_ago=40)
    for name, release in (("toy", 1), ("numpy", 2)):
        metadata = folder / "lib" / "python3" / "site-packages" / f"{name}-{release}.dist-info" / "METADATA"
        write(metadata, f"Name: {name}\nVersion: {release}\n".encode())
    assert built_python(["toy==1", "numpy==2"], [], [], pytest.fail) == str(folder / "bin" / "python")
    assert command("prune", "--unused-for", "1d") == "freed 0 B\n"
    assert f"kept {key} (toy==1, numpy==2): a run is using it" in command("prune", "--all")
    assert (folder / "ready").exists()


def test_only_what_has_lain_unused_goes(root, command):
    old = [
        environment(root, FIRST, "toy==1", days_ago=31),
        write(root / "blocks" / f"{FIRST}.npz", days_ago=31),
        write(root / "branches" / ("a" * 24), days_ago=31),
    ]
    recent = [environment(root, SECOND, "toy==2", days_ago=29), write(root / "blocks" / f"{SECOND}.npz", days_ago=31)]
    os.utime(recent[1], (time.time(), time.time() - 31 * DAY))  # Made long ago, and read today.
    command("prune", "--unused-for", "30d")
    assert not any(path.exists() for path in old)
    assert all(path.exists() for path in recent)


def test_a_use_after_the_listing_saves_an_environment(root):
    folder = environment(root, FIRST, "toy==1", days_ago=31)
    listed = pruning.entries()
    os.utime(folder / "ready")
    assert pruning.prune(listed, time.time() - 30 * DAY).removed == []


@pytest.mark.parametrize("name", [FIRST, "toy==1", "toy==1, numpy"])
def test_pruning_by_name(root, command, name):
    named = environment(root, FIRST, "toy==1, numpy")
    other = environment(root, SECOND, "toy==10")
    assert f"removed {FIRST} (toy==1, numpy)" in command("prune", name)
    assert not named.exists() and other.exists()


def test_a_file_counts_as_freed_when_its_last_name_goes(root, command):
    first = environment(root, FIRST, "toy==1")
    second = environment(root, SECOND, "toy==2")
    os.link(write(first / "shared", os.urandom(4 * MIB)), second / "shared")
    theirs = write(root / "uv" / "library", os.urandom(2 * MIB))
    os.link(theirs, first / "library")
    printed = command("prune", "--all")
    assert "freed 4.0 MiB" in printed
    assert "2.0 MiB stays on disk" in printed and "uv cache clean" in printed
    assert theirs.exists()


def test_what_is_being_built_stays_and_what_a_killed_build_left_goes(root, command):
    folder = write(root / "environments" / FIRST / "pyvenv.cfg").parent
    draft = write(root / "blocks" / f"{FIRST}.draft.npz")
    download = write(root / "uv-downloads" / "wheel")
    with (
        filelock.FileLock(root / "environments" / f"{FIRST}.lock"),
        filelock.FileLock(root / "blocks" / f"{FIRST}.lock"),
        cache.downloads(),
    ):
        assert command("prune", "--all").count("a run is using it") == 3
    assert folder.exists() and draft.exists() and download.exists()
    assert "not finished" in command()
    command("prune", "--all")
    assert pruning.entries() == []


def test_files_that_are_not_ours_stay(root, command, tmp_path):
    elsewhere = write(tmp_path / "elsewhere" / "file")
    theirs = [write(root / name) for name in ("environments/mine/ready", "blocks/notes.npz", "branches/main", "uv/x")]
    (root / "environments" / SECOND).symlink_to(elsewhere.parent)
    (root / "uv-downloads").symlink_to(root / "uv")
    ours = environment(root, FIRST, "toy==1")
    (ours / "link").symlink_to(elsewhere.parent)
    command("prune", "--all")
    assert not ours.exists()
    assert all(path.exists() for path in (elsewhere, *theirs))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "say what to prune"),
        (["--all", FIRST], "cannot be used with"),
        (["--all", "--unused-for", "1d"], "cannot be used with"),
        (["--unused-for", "ages"], "--unused-for 'ages'"),
        (["--unused-for", ""], "--unused-for ''"),
        ([FIRST, "toy"], "nothing named 'toy'"),
        ([".."], "nothing named '..'"),
        ([""], "nothing named ''"),
    ],
)
def test_bad_input_removes_nothing(root, command, arguments, message):
    folder = environment(root, FIRST, "toy==1")
    assert message in command("prune", *arguments, status=2)
    assert folder.exists()


def test_a_cache_that_is_a_file_is_refused(root, command):
    write(root)
    assert "check FENCEPOST_CACHE" in command(status=2)


def test_a_failure_to_remove_is_reported_and_the_rest_goes(root, command):
    environment(root, FIRST, "toy==1")
    other = environment(root, SECOND, "toy==2")
    (root / "environments" / f"{FIRST}.lock").mkdir()
    assert f"cannot remove {root / 'environments' / FIRST}" in command("prune", "--all", status=3)
    assert not other.exists()


@pytest.mark.slow
def test_pruning_frees_the_space_and_spares_a_running_campaign(root, command, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_LINK_MODE", "symlink")
    finished, _ = start_run(wheel(tmp_path, "first"))
    finished.communicate()
    running, python = start_run(wheel(tmp_path, "second"))
    with running:
        before = DiskUsage([root]).total
        printed = command("prune", "--all")
        freed = before - DiskUsage([root]).total
        assert 4 * MIB < freed < 5 * MIB
        assert f"freed {freed / MIB:.1f} MiB" in printed and "a run is using it" in printed
        subprocess.run([python, "-c", "import second; second.__file__.strip()"], check=True)
        running.kill()
    command("prune", "--all")
    assert DiskUsage([root]).total < MIB
    assert not (root / "uv").exists()
