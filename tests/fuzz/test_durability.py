"""Killed drivers, shared folders, full disks and clusters, on the planted toy system."""

import contextlib
import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from fencepost.fuzz.findings import finding
from fencepost.fuzz.findings.store import Store
from helpers import FENCEPOST, TOY, fencepost

pytestmark = pytest.mark.slow

ID = "toy-halve-wrong-result"


def until(condition, seconds=120, tick=0.02):
    """The limit only keeps a failure from hanging."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(tick)
    return result


def marked(mark):
    """The live processes that inherited this value of MARK."""
    found = []
    for each in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [each] * (each.environ().get("MARK") == mark and each.status() != psutil.STATUS_ZOMBIE)
    return found


def start(folder, *arguments, mark="", **options):
    variables = {**os.environ, **TOY, "MARK": mark}
    return subprocess.Popen(
        [*FENCEPOST, "run", *arguments], cwd=folder, env=variables, stdout=subprocess.PIPE, text=True, **options
    )


def test_a_killed_driver_leaves_whole_findings_and_no_process(tmp_path):
    """Each toy run has another release, and so replaces the finding. The two variables make the test thorough."""
    target = os.environ.get("FENCEPOST_KILL_TARGET", "toy")
    source, announced, mark = random.Random(0), set(), uuid.uuid4().hex
    for number in range(int(os.environ.get("FENCEPOST_KILLS", "4"))):
        arguments = [target, "--time=5m", "--jobs=2", "--engine=atheris", "--no-corpus", f"--seed={number}"]
        before = set(tmp_path.glob("crashes/.[dr]*/*"))

        def is_saving(pattern, before=before):
            """Whether a new draft has such a file. The run's summary tells of a draft that was missed."""
            summaries = set(tmp_path.glob("crashes/.runs/[0-9]*.json")) - before
            has_saved = any(json.loads(path.read_text())["findings"] for path in summaries)
            return has_saved or set(tmp_path.glob(f"crashes/.draft-*/{pattern}")) - before

        with start(tmp_path, *arguments, "--env=TOY_FAULT=1", f"--env=TOY_RELEASE=1.{number}", mark=mark) as driver:
            while not driver.stdout.readline().startswith("fuzzing"):
                assert driver.poll() is None
            if number % 4:  # Mostly while a finding is being confirmed and saved, or just after.
                until(lambda: is_saving("*"), tick=0.002)
            if number % 4 > 1:  # From the moment that the confirmed draft gets its report.
                until(lambda: is_saving("report.md"), tick=0.0005)
            time.sleep(source.expovariate(200) if number % 4 > 1 else source.uniform(0, 1))
            driver.kill()
            until(lambda: not marked(mark), 20)
            announced |= {line.split()[1] for line in driver.stdout if line.startswith("found ")}
        stored = dict(Store(tmp_path / "crashes").findings(pytest.fail))
        assert announced <= {each.id for each in stored.values()}
        assert all((path / name).stat().st_size for path in stored for name in ("repro.py", "report.md"))
    last = fencepost(tmp_path, "run", target, "--cases=50", "--env=TOY_FAULT=1", "--exit-zero", env=TOY)
    assert last.status == 0 and last.json["complete"] and not list(tmp_path.glob("crashes/.old-*"))
    assert all(finding.load(tmp_path / "crashes" / name) for name in announced | last.findings.keys())
    assert fencepost(tmp_path, "report", env=TOY).status == 0


def test_what_a_reproducer_starts_dies_with_the_driver_too(tmp_path):
    mark = uuid.uuid4().hex
    code = (
        "from fencepost.fuzz.runner.processes import Group; Group(['sh', '-c', 'sleep 600 & sleep 600']).process.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", code], env={**os.environ, "MARK": mark}) as owner:
        until(lambda: sum(each.name() == "sleep" for each in marked(mark)) == 2)
        owner.kill()
    until(lambda: not marked(mark), 20)


def test_two_runs_share_one_folder(tmp_path):
    runs = [
        start(
            tmp_path,
            "toy",
            "--cases=200",
            "--jobs=1",
            "--engine=atheris",
            "--env=TOY_FAULT=1",
            f"--env=TOY_RELEASE={x}",
        )
        for x in "12"
    ]
    assert [(each.communicate()[0].count(f"found {ID}"), each.returncode) for each in runs] == [(1, 1), (1, 1)]
    assert [each.case for _, each in Store(tmp_path / "crashes").findings(pytest.fail)] == [100]
    assert len(list(tmp_path.glob("crashes/.runs/*.json"))) == 2


def test_a_disk_that_takes_no_more_ends_the_run(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    driver = start(tmp_path, "toy", "--time=1h", "--env=TOY_FAULT=1", preexec_fn=limit, stderr=subprocess.PIPE)
    assert (driver.communicate()[1], driver.returncode) == ("fencepost: cannot save to crashes: File too large\n", 3)
    assert not list(Store(tmp_path / "crashes").findings(pytest.fail))


def test_a_compiler_that_runs_out_of_disk_is_no_finding(tmp_path):
    ran = fencepost(tmp_path, "run", "toy", "--cases=50", "--env=TOY_FAULT=disk", env=TOY)
    assert ran.status == 3 and "Toy has no space for its files" in ran.err and not ran.findings


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers, on loopback. Each worker has a folder of its own."""
    distributed = pytest.importorskip("distributed")
    local, processes, mark = ["--host=127.0.0.1", "--protocol=tcp", "--no-dashboard"], [], uuid.uuid4().hex

    def dask(name, *arguments):
        (home := tmp_path / f"dask{len(processes)}").mkdir()
        variables = {**os.environ, **TOY, "TMPDIR": str(home), "MARK": mark + home.name}
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.dask_{name}",
            *arguments,
            *local,
            "--dashboard-address=127.0.0.1:0",
        ]
        processes.append(subprocess.Popen(command, cwd=home, env=variables, stderr=subprocess.DEVNULL))

    try:
        dask("scheduler", "--port=0", f"--scheduler-file={tmp_path}/s.json")
        with distributed.Client(scheduler_file=tmp_path / "s.json", timeout=120) as client:
            for _ in range(2):
                dask("worker", client.scheduler.address, "--nthreads=1", "--no-nanny")
            client.wait_for_workers(2, 120)
            yield client.scheduler.address, processes[1:], mark + "dask1"
    finally:
        for each in processes:
            each.kill()
            each.wait()


def test_a_killed_worker_loses_only_its_unfinished_shard(tmp_path, cluster):
    address, (victim, _), mark = cluster
    (home := tmp_path / "driver").mkdir()
    (home / "fencepost.toml").write_text(f'mute.{ID} = "planted"')
    options = [f"--cluster={address}", "--time=1h", "--shard-time=4s", "--engine=atheris", "--json=summary.json"]
    with start(home, "toy", "ort-split", *options, "--env=TOY_FAULT=1") as driver:
        lines = []

        def read_to(text):
            while text not in (line := driver.stdout.readline()):
                assert line, lines
                lines.append(line)
            lines.append(line)

        try:
            read_to(" cases\n")
            read_to(" cases\n")
            until(lambda: len(marked(mark)) > 1)
            victim.kill()
            read_to("is lost with its worker")
            until(lambda: not marked(mark), 20)
            read_to(" cases\n")
            while not (home / "crashes" / ".search" / "ort-split.json").exists():
                assert len(lines) < 100
                read_to(" cases\n")
        finally:
            driver.send_signal(signal.SIGINT)
        lines += driver.stdout
    assert driver.returncode == 128 + signal.SIGINT
    summary = fencepost(home, "report", "--markdown=s.md", env=TOY) and (home / "s.md").read_text()
    assert "1 muted" in summary and finding.load(home / "crashes" / ID).case == 100
    cases = [
        int(line.split()[-2].replace(",", ""))
        for line in lines
        if line.startswith("shard") and line.endswith(" cases\n")
    ]
    rows = [line.split(" | ") for line in summary.splitlines() if line.startswith(("| toy-halving", "| ort-split |"))]
    assert len(cases) >= 3 and sum(cases) == sum(int(row[2].replace(",", "")) for row in rows)


def test_a_run_on_a_cluster_ends_by_itself(tmp_path, cluster):
    ran = fencepost(tmp_path, "run", "toy", f"--cluster={cluster[0]}", "--time=20s", "--env=TOY_FAULT=1", env=TOY)
    assert ran.status == 1 and ran.json["complete"] and ran.record(ID)["case"] == 100
    broken = fencepost(tmp_path, "run", "toy", f"--cluster={cluster[0]}", "--python=/no/python", env=TOY)
    assert broken.status == 3 and "no such executable" in broken.err
    assert fencepost(tmp_path, "run", f"--cluster={cluster[0]}", "--cases=1").status == 2
    arguments = [f"--cluster={cluster[0]}", "--time=20s", "--env=TOY_FAULT=1", "--fail-on=critical"]
    mild = fencepost(tmp_path, "run", "toy", *arguments, env=TOY)
    assert mild.status == 0 and mild.findings[ID]["severity"] == "high" and not mild.json["warnings"]


def test_a_run_whose_workers_are_all_killed_has_failed(tmp_path, cluster):
    address, workers, _ = cluster
    with start(
        tmp_path, "toy", f"--cluster={address}", "--time=1h", "--shard-time=4s", "--json=summary.json"
    ) as driver:
        try:
            assert any(line.startswith("shard") and line.endswith(" cases\n") for line in driver.stdout)
            for worker in workers:
                worker.kill()
            assert driver.wait(300) == 3
        finally:
            driver.kill()
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["complete"] is False and "every Dask worker has gone" in summary["error"]
