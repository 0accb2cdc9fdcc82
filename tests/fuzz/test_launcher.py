"""Reproducers that run in a fork. The system here is planted: a module that counts its imports."""

import signal
from dataclasses import replace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.observation import Outcome
from fencepost.fuzz.reproducer import script
from fencepost.fuzz.runner.confirm import Launcher, confirm, run_reproducer
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.verdicts import Failure

SYSTEM = replace(targets.every()["ort-ops"].system, imports=("planted_system", "not_installed"))


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "planted_system.py").write_text(
        f"print('imported', file=open({str(tmp_path / 'imports')!r}, 'a'), flush=True)\nprint('noise')\nstate = []\n"
    )
    return Environment(variables={"PYTHONPATH": str(tmp_path)})


@pytest.fixture
def launcher():
    yield (launcher := Launcher(SYSTEM))
    launcher.close()


def write(folder, statement, exit_code=None):
    outcome = Outcome("returned" if exit_code is None else "died", exit_code=exit_code)
    failure = Failure("crash" if exit_code else "wrong-result", (), None, frozenset(), "", "", outcome)
    body = f"def attempt():\n    import planted_system\n    {statement}"
    what = Reproduction("planted", failure, 1, 1 << 30)
    (folder / "repro.py").write_bytes(script(what, body, wrong="wrong", right=["right"], imports=set(), variables={}))


@pytest.mark.parametrize(
    ("statement", "exit_code", "status"),
    [
        ("return 'wrong'", None, 1),
        ("return 'right'", None, 0),
        ("raise KeyError", None, 125),
        ("sys.exit(1)", None, 125),
        ("os.abort()", None, 125),
        ("os.abort()", -signal.SIGABRT, 1),
        ("return subprocess.run(['echo', 'wrong'], capture_output=True, text=True).stdout", None, 1),
    ],
)
def test_a_fork_ends_as_a_fresh_process_does(tmp_path, environment, launcher, statement, exit_code, status):
    write(tmp_path, statement, exit_code)
    assert launcher.run(tmp_path, environment, lambda: False, 0) == status
    assert run_reproducer(tmp_path, SYSTEM, environment) == status


def test_the_system_is_imported_once_and_no_script_sees_another_s_state(tmp_path, environment, launcher):
    write(tmp_path, "planted_system.state.append(0); return 'wrong' if len(planted_system.state) == 1 else 'right'")
    assert [launcher.run(tmp_path, environment, lambda: False, 0) for _ in range(3)] == [1, 1, 1]
    assert (tmp_path / "imports").read_text().split() == ["imported"]


def test_an_abandoned_script_does_not_answer_for_the_next(tmp_path, environment, launcher):
    write(tmp_path, "open(__file__ + '.started', 'w'); signal.pause()")
    assert launcher.run(tmp_path, environment, (tmp_path / "repro.py.started").exists, 0) == 125
    write(tmp_path, "return 'right'")
    assert launcher.run(tmp_path, environment, lambda: False, 0) == 0


def test_a_launcher_that_cannot_start_costs_no_attempt(tmp_path, environment):
    (tmp_path / "fatal.py").write_text("raise SystemExit(3)")
    write(tmp_path, "return 'wrong'")
    broken = Launcher(replace(SYSTEM, imports=("fatal",)))
    try:
        assert confirm(tmp_path, "wrong-result", SYSTEM, environment, lambda: False, 0, broken) == (1, 1)
    finally:
        broken.close()


def test_what_a_fork_would_distort_goes_to_new_interpreters(tmp_path, environment, launcher):
    def confirmed(kind, environment):
        return confirm(tmp_path, kind, SYSTEM, environment, lambda: False, 0, launcher)

    is_forked = "sys.modules['__main__'].__loader__ is None"
    write(tmp_path, f"return 'wrong' if {is_forked} else 'right'")
    assert confirmed("wrong-result", environment) == (1, 1)
    assert confirmed("hang", environment) == (0, 5)
    assert confirmed("wrong-result", replace(environment, variables={**environment.variables, **SYSTEM.variables})) == (
        0,
        5,
    )
    write(tmp_path, f"return 'right' if {is_forked} else 'wrong'")
    assert confirmed("wrong-result", environment) == (5, 5)
