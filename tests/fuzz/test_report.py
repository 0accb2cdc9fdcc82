"""The report's three forms. The page is opened in headless Chromium, if there is one."""

import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from helpers import ROOT, TOY, fencepost

ID = "toy-halve-wrong-result"
HOSTILE = "</pre><script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> | [a](b) \x1b[2J\x00"
PICTURED = ("xpu-remove-masks-other-size", "torch-split-with-sizes-sum-wraps-to-extent", "torch-repeat-size-overflow")


def report(folder, *arguments):
    ran = fencepost(folder, "report", *arguments, "--junit=j.xml", "--markdown=s.md", env=TOY)
    assert ran.status == 0, ran.err
    return (folder / "report.html").read_text(), ElementTree.parse(folder / "j.xml"), (folder / "s.md").read_text()


def run(folder, *arguments):
    return fencepost(folder, "run", "toy", "--cases=30", "--jobs=1", *arguments, env=TOY)


def copied(folder, name, **changes):
    path = shutil.copytree(ROOT / "crashes" / name, folder / name) / "finding.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return path


@pytest.mark.slow
def test_from_new_to_known_to_no_longer_reproducing(tmp_path):
    run(tmp_path, "--env=TOY_FAULT=1")
    page, junit, summary = report(tmp_path)
    assert "<title>fencepost: 1 new</title>" in page and "toy_adapter.load" in page and f"| new | {ID} |" in summary
    assert junit.find("testsuite").get("failures") == "1" and junit.find(".//failure/..").get("name") == ID
    fencepost(tmp_path, "promote", f"crashes/{ID}", env=TOY)
    page, junit, _ = report(tmp_path, "--corpus=corpus")
    assert "<title>fencepost: 1 known</title>" in page and junit.find("testsuite").get("failures") == "0"
    fixed = run(tmp_path, "--env=TOY_RELEASE=2.0")
    assert fixed.status == 0 and f"{ID} no longer reproduces" in fixed.out
    assert "<title>fencepost: 1 no longer reproducing</title>" in report(tmp_path)[0]


@pytest.mark.slow
def test_shards_are_merged_and_a_broken_one_shows(tmp_path):
    for seed in (1, 2):
        run(tmp_path, f"--seed={seed}", f"--out=shard {seed}", "--env=TOY_FAULT=1")
    (tmp_path / "shard 2" / "damaged").mkdir()
    (tmp_path / "shard 2" / "damaged" / "finding.json").write_text("{")
    _, junit, summary = report(tmp_path, "shard 1", "shard 2")
    assert "| toy-halving | 1.0 | 60 |" in summary and len(junit.findall(".//failure")) == 1
    run(tmp_path, "--out=shard 3", "--python=/bin/false")
    _, junit, summary = report(tmp_path, "shard 1", "shard 3")
    assert "does not load" in junit.find(".//error").get("message") and "**Harness:**" in summary
    assert fencepost(tmp_path, "report", "missing").status == 2


@pytest.mark.slow
def test_private_findings_are_only_counted_also_after_an_export(tmp_path):
    run(tmp_path, "--env=TOY_FAULT=1")
    path = tmp_path / "crashes" / ID / "finding.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"private": True}))
    copied(tmp_path / "crashes", PICTURED[0])
    for folder in ("crashes", "public"):
        page, junit, summary = report(tmp_path, folder, *["--export=public"] * (folder == "crashes"))
        assert "1 known, 1 private and not shown (1 of them new or regressed)" in summary
        assert ID not in page + summary + (tmp_path / "j.xml").read_text() and junit.find(".//failure") is not None
    assert (tmp_path / "public" / PICTURED[0] / "repro.py").exists()
    assert not any(
        ID in str(x) or (x.is_file() and ID.encode() in x.read_bytes()) for x in (tmp_path / "public").rglob("*")
    )
    assert ID in report(tmp_path, "--include-private")[0]
    (tmp_path / "fencepost.toml").write_text(f'private = "{PICTURED[0]}"')
    assert PICTURED[0] not in report(tmp_path)[0]
    assert fencepost(tmp_path, "promote", f"crashes/{PICTURED[0]}").status == 2


@pytest.fixture
def hostile(tmp_path):
    for name in PICTURED:
        copied(tmp_path / "crashes", name)
    evidence = {"expected": HOSTILE, "observed": HOSTILE, "log": [HOSTILE], "reproduced": 1, "attempts": 1}
    path = copied(tmp_path / "crashes", "ort-conv-crash", id="odd", target=HOSTILE, evidence=evidence)
    path.with_name("repro.py").write_text(HOSTILE)
    (tmp_path / "fencepost.toml").write_text(f'mute.{PICTURED[0]} = "javascript:alert(1)"')
    return report(tmp_path)


def test_text_stays_text_in_junit_and_markdown(hostile):
    _, junit, summary = hostile
    assert "<script>document.title" in junit.find(".//failure").text
    (row,) = [line for line in summary.splitlines() if line.startswith("| new")]
    assert len(re.findall(r"(?<!\\)\|", row)) == 7 and not re.search(r"(?<!\\)[<\[]", row)


def in_browser(page):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("no Chromium")
    quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    flags = [
        f"--{each}"
        for each in (*quiet.split(), *["no-sandbox"] * (os.geteuid() == 0), f"user-data-dir={page.parent}/p")
    ]
    return subprocess.run(
        [browser, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout


@pytest.mark.slow
def test_500_findings_are_folded_under_an_overview(tmp_path):
    record = json.loads((ROOT / "crashes" / "ort-conv-crash" / "finding.json").read_text())
    for number in range(500):
        (folder := tmp_path / "crashes" / f"copy-{number}").mkdir(parents=True)
        changes = {"id": folder.name, "aliases": [], "severity": "low" if number else "critical"}
        (folder / "finding.json").write_text(json.dumps(record | changes))
    report(tmp_path)
    dom = in_browser(tmp_path / "report.html")
    assert re.findall(r'href="#section_new_(\w+)">(\d+)', dom) == [("critical", "1"), ("low", "499")]
    assert all(f'id="{anchor}"' in dom for anchor in re.findall(r'href="#(\w+)"', dom))
    assert dom.count(' open=""') == 1 and "<script" not in dom


@pytest.mark.slow
def test_the_page_in_a_browser(hostile, tmp_path):
    # Without its own policy, so that escaping alone must keep the text harmless.
    (tmp_path / "bare.html").write_text(re.sub("<meta http-equiv.*", "", hostile[0]))
    dom = in_browser(tmp_path / "bare.html")
    assert "<title>fencepost: 1 new, 2 known, 1 muted</title>" in dom
    assert not re.search(r'<script|<img|<link|href="(?!#|https://)|url\(', dom) and "&lt;script&gt;" in dom
    assert dom.index('id="odd"') < dom.index(f'id="{PICTURED[1]}"') < dom.index(f'id="{PICTURED[0]}"')
    assert dom.count('<i class="touched">') == 2 and 'class="outside"' in dom and "which wraps to 1." in dom
    assert "extent(18446744073709551620" in dom and "<mark>4</mark>" in dom
