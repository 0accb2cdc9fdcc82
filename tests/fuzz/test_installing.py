"""What `--with` installs, by the real uv from an index of tiny wheels in a folder."""

import http.server
import os
import subprocess
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.cli.bisect import _published_releases
from fencepost.fuzz.config.settings import Settings
from fencepost.fuzz.errors import BadInput, HarnessError
from fencepost.fuzz.report.terminal import Terminal
from fencepost.fuzz.runner import installing, pruning, requirements, uv_settings

INDEX = 'no-index = true\nfind-links = ["wheels"]\n'
TOY = replace(next(iter(targets.systems())), distribution="toy>=1.0")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working folder. Its index has toy 1.0 and 2.0, and no setting of this machine applies."""
    for name in list(os.environ):
        if name.startswith("UV_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FENCEPOST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    write(tmp_path / "system/uv/uv.toml", "")
    monkeypatch.chdir(write(tmp_path / "my projèct/uv.toml", INDEX).parent)
    publish("1.0", "2.0")
    return Path.cwd()


@pytest.fixture
def lose_the_index(monkeypatch):
    """Call it, and the index is a local server that is out of order. It returns the list of requests."""
    asked = []

    class OutOfOrder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(503)

    def lose():
        write("uv.toml", f'index-url = "http://127.0.0.1:{server.server_port}/simple"')
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        return asked

    with http.server.HTTPServer(("127.0.0.1", 0), OutOfOrder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield lose
        server.shutdown()


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def publish(*releases, name="toy", needs=None, code=""):
    Path("wheels").mkdir(exist_ok=True)
    for release in releases:
        info = f"{name}-{release}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {release}\n"
        if needs:
            metadata += f"Requires-Dist: {needs}\n"
        with zipfile.ZipFile(f"wheels/{name}-{release}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", code or f"release = {release!r}")
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")


def release_in(python):
    return subprocess.check_output([python, "-c", "import toy; print(toy.release)"], text=True).strip()


def installed(*given, file=None, say=len):
    return release_in(installing.built_python(given, [Path(file)] if file else [], [], say))


def environments():
    return [entry for entry in pruning.entries() if entry.kind is pruning.Kind.ENVIRONMENT]


@pytest.mark.slow
@pytest.mark.parametrize("line", ["-r pins.txt", "toy\n--constraint=pins.txt  # a comment"])
def test_a_pin_changed_in_an_included_file_gives_the_new_release(line):
    write("top.txt", "-r lists/middle.txt")
    write("lists/middle.txt", line)
    for release in ("1.0", "2.0", "1.0"):
        write("lists/pins.txt", f"toy=={release}")
        assert installed(file="top.txt") == release
    assert len(environments()) == 2


@pytest.mark.parametrize(
    "line",
    [
        "-rinner.txt",
        "--requirement inner.txt",
        "-c \\\n  inner.txt",
        "-r ${FOLDER}/inner.txt",
        "-r top.txt\n-r inner.txt",
        "wheels/toy-1.0-py3-none-any.whl",
        "./wheels/toy-1.0-py3-none-any.whl[extra] ; python_version > '3'",
        "toy @ file://${FOLDER}/wheels/toy-1.0-py3-none-any.whl",
    ],
)
def test_what_a_file_includes_or_names_is_in_the_key(line, project, monkeypatch):
    monkeypatch.setenv("FOLDER", str(project).replace(" ", "%20") if "file:" in line else str(project))
    files = [write("top.txt", line)]
    write("inner.txt", "toy==1.0")
    before = requirements.read([], files).key
    write("inner.txt", "toy==2.0")
    publish("1.0", code="rebuilt = True")
    assert requirements.read([], files).key != before


def test_a_pin_from_a_variable_is_in_the_key(monkeypatch):
    keys = set()
    for release in ("1.0", "2.0"):
        monkeypatch.setenv("RELEASE", release)
        keys.add(requirements.read([], [write("top.txt", "toy==${RELEASE}")]).key)
    assert len(keys) == 2


def test_a_missing_included_file_is_named():
    with pytest.raises(BadInput, match=r"cannot read lists/gone\.txt"):
        installed(file=write("lists/top.txt", "-r gone.txt"))


@pytest.mark.parametrize(
    ("text", "follows"),
    [
        ("toy", True),
        ("toy>=1", True),
        ("toy==1.*", True),
        ("wheels", True),  # A folder has that name too.
        ("toy @ git+file:///toy@main", True),
        (f"toy @ git+file:///toy@{'a' * 40}", False),
        ("Toy==1.0 \\\n  --hash=sha256:00\ntoy[extra]", False),
        ("toy\n-c pins.txt", False),
        ("toy ; python_version < '3'", False),
        ("toy ; python_version ~= 'meaningless'", True),
        ("--no-index\nwheels/toy-1.0-py3-none-any.whl", False),
    ],
)
def test_which_requirements_follow_new_releases(text, follows):
    write("pins.txt", "toy==1.0\nother>=1")
    wanted = requirements.read([], [write("top.txt", text)])
    assert bool(wanted.unpinned or wanted.has_moving_source) == follows


@pytest.mark.parametrize("key", ["override-dependencies", "constraint-dependencies"])
@pytest.mark.parametrize("where", ["pyproject", "uv.toml", "user", "named", "workspace"])
def test_the_project_s_pins_do_not_apply_and_its_index_does(key, where, monkeypatch):
    pin = f'{key} = ["toy==1.0"]\n'
    header = '[project]\nname = "mine"\nversion = "1"\n[tool.uv]\npackage = false\n'
    match where:
        case "pyproject":
            Path("uv.toml").unlink()
            write("pyproject.toml", f'{header}{pin}[[tool.uv.index]]\nurl = "wheels"\nformat = "flat"\ndefault = true')
        case "uv.toml":
            write("uv.toml", INDEX + pin)
        case "user":
            write("../user/uv/uv.toml", pin)
        case "named":
            monkeypatch.setenv("UV_CONFIG_FILE", str(write("other.toml", INDEX + pin).absolute()))
        case "workspace":
            Path("uv.toml").unlink()
            write("pyproject.toml", f'{header}{INDEX}{pin}workspace.members = ["inn*"]')
            write("inner/pyproject.toml", header.replace("mine", "member"))
    Path("inner").mkdir(exist_ok=True)
    monkeypatch.chdir("inner")
    assert installed("toy==2.0") == "2.0"
    assert installing.published(TOY) == ["1.0", "2.0"]


@pytest.mark.parametrize("variable", ["UV_OVERRIDE", "UV_CONSTRAINT"])
def test_pins_from_uv_s_variables_do_not_apply(variable, monkeypatch):
    monkeypatch.setenv(variable, str(write("pins.txt", "toy==1.0")))
    assert installed("toy==2.0") == "2.0"


def test_the_project_s_own_compiled_list_is_neither_used_nor_overwritten():
    write("uv.toml", f'{INDEX}resolution = "lowest"\n[pip]\noutput-file = "locked.txt"\ngenerate-hashes = true')
    locked = write("locked.txt", "toy==1.0")
    assert installed("toy") == "2.0"
    assert installing.published(TOY) == ["1.0", "2.0"]
    assert locked.read_text() == "toy==1.0"


def test_another_release_than_was_asked_for_is_an_error_and_bisect_does_not_loop(monkeypatch):
    monkeypatch.setattr(uv_settings, "_IGNORED_VARIABLES", ())  # As if uv had a new way to override.
    monkeypatch.setenv("UV_OVERRIDE", str(write("pins.txt", "toy==1.0")))
    with pytest.raises(BadInput, match=r"toy is 1\.0, not ==2\.0"):
        installed("toy==2.0")
    assert environments() == []
    with pytest.raises(HarnessError, match=r"keeps choosing 1\.0"):
        installing.published(TOY)


@pytest.mark.slow
def test_a_cached_environment_with_the_wrong_release_is_rebuilt():
    installed("toy==1.0")
    (wrong,) = environments()
    wrong.path.rename(wrong.path.with_name(requirements.read(["toy==2.0"], []).key))
    assert installed("toy==2.0") == "2.0"


@pytest.mark.slow
@pytest.mark.parametrize("file", [None, "top.txt", "pyproject.toml"])
def test_an_unpinned_requirement_follows_new_releases(file, lose_the_index):
    write("top.txt", "-r inner.txt")
    write("inner.txt", "toy>=1")
    write("pyproject.toml", '[project]\nname = "mine"\nversion = "1"\ndependencies = ["toy"]')
    given = [] if file else ["toy"]
    assert installed(*given, file=file) == "2.0"
    assert installed(*given, file=file, say=pytest.fail) == "2.0"
    publish("3.0")
    assert installed(*given, file=file) == "3.0"
    installed("toy<2")
    lose_the_index()
    said = []
    assert installed(*given, file=file, say=said.append) == "3.0"
    assert len(said) == 1 and "using the newest cached environment" in said[0]


def test_without_the_index_a_pin_needs_no_network_and_nothing_cached_is_an_error(lose_the_index):
    installed("toy==1.0")
    asked = lose_the_index()
    assert installed("toy==1.0", say=pytest.fail) == "1.0"
    assert asked == []
    with pytest.raises(HarnessError, match="cannot install toy"):
        installed("toy")


def test_an_unpinned_requirement_beside_a_wheel_whose_path_has_a_space():
    publish("1.0", name="plugin")
    assert installed("toy", str(Path("wheels/plugin-1.0-py3-none-any.whl").absolute())) == "2.0"


def test_the_newest_releases_need_not_fit_together():
    publish("1.0", name="framework", needs="toy==1.0")
    assert installed("toy", "framework") == "1.0"
    assert environments()[0].requirements == "toy, framework, framework==1.0, toy==1.0"


@pytest.mark.slow
def test_bisect_lists_and_installs_local_builds_and_pre_releases():
    releases = ["1.0", "1.5+cpu", "2.0rc1", "2.0", "2.0+cpu", "2.0+cu128", "2.0.post1", "3.0.dev1+cpu"]
    publish("0.9", *releases)
    candidates = _published_releases(TOY, Settings(), (), Terminal())
    assert [candidate.name for candidate in candidates] == releases
    assert [release_in(candidate.start().python) for candidate in candidates] == releases


def test_broken_settings_are_not_taken_for_the_end_of_the_list():
    write("uv.toml", "no-index = ")
    with pytest.raises(BadInput, match=r"uv\.toml"):
        installing.published(TOY)
