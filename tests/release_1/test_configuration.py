"""Configuration files for release 1. Between them they use every key."""

import sys

import pytest
from release_1.support import TILER, TILER_ID

from helpers import fencepost

CONFIG = ["--config", "configuration/fencepost.toml"]
VECTOR_ID = f"{TILER_ID}-vector"


@pytest.fixture
def project(copy, tmp_path):
    """The configuration's folder. Its `python` leaves a mark when it is used."""
    copy("configuration", "corpus", "crashes")
    folder = tmp_path / "configuration"
    (folder / "python").write_text(f'#!/bin/sh\ntouch "{folder}/used"\nexec "{sys.executable}" "$@"\n')
    (folder / "python").chmod(0o755)
    return folder


def test_a_run_obeys_the_file_in_its_folder(project):
    ran = fencepost(project, "run", env=TILER)
    (target,) = ran.json["targets"]
    assert (target["name"], target["release"], target["engine"]) == ("tiler-count", "2.0", "atheris")
    assert (target["cases"], ran.json["seed"]) == (30, 7)
    assert (project / "used").exists() and (project / "seeds" / "tiler-count.json").exists()
    # Only a neighbour of the corpus's entry fails in this release, and its ID names the unit.
    assert (ran.status, ran.findings[VECTOR_ID]["status"]) == (1, "new")
    assert (project / "found" / VECTOR_ID / "finding.json").exists()

    assert fencepost(project, "report", env=TILER).status == 0
    page = (project / "report.html").read_text()
    assert "1 private" in page and VECTOR_ID not in page


def test_its_mute_table_and_baseline_apply_from_another_folder(project, tmp_path):
    replay = ["replay", f"crashes/{TILER_ID}", *CONFIG, "--unit", "scalar", "--env", "TILER_RELEASE=1.0"]
    assert fencepost(tmp_path, *replay, env=TILER).findings[TILER_ID]["status"] == "muted"
    config = project / "fencepost.toml"
    config.write_text(config.read_text().replace('"3.0"', '"1.0"').replace('{ unit = "vector" }', "{}"))
    assert fencepost(tmp_path, *replay, env=TILER).findings[TILER_ID]["status"] == "preexisting"


def test_its_memory_limit_applies(project, tmp_path):
    allocate = f"TILER_ALLOCATE={3 << 29}"  # More than the file allows, and less than the default.
    ran = fencepost(tmp_path, "replay", f"crashes/{TILER_ID}", *CONFIG, "--env", allocate, env=TILER)
    assert list(ran.json["targets"][0]["reasons"]["inconclusive"]) == ["memory limit"]


def test_the_table_in_pyproject_is_read(project):
    (project / "fencepost.toml").unlink()
    ran = fencepost(project, "run", env=TILER)
    assert (ran.json["seed"], ran.json["targets"][0]["cases"]) == (3, 12)
    assert (ran.status, ran.findings[TILER_ID]["status"]) == (0, "muted")


def test_the_keys_for_a_cluster_and_for_installs_are_accepted(project, tmp_path):
    """`report` reads the whole file, and neither connects nor installs."""
    assert fencepost(tmp_path, "report", "crashes", "--config", "configuration/nightly.toml").status == 0
    assert "https://example.org/tracker/12" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("environment", ["listed", "named"])
def test_its_requirements_are_installed(environment, project, tmp_path):
    config = ["--config", "configuration/nightly.toml", "--environment", environment]
    ran = fencepost(tmp_path, "replay", "corpus/ort-splittosequence-keepdims-ignored.json", *config)
    assert ran.json["targets"][0]["release"] == "1.20.1"
