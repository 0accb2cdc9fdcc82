import json
import shutil

from fencepost.fuzz.cluster import shard
from fencepost.fuzz.cluster.packing import Packer
from fencepost.fuzz.config.settings import Settings
from fencepost.fuzz.findings import corpus, files
from helpers import ROOT


def test_a_shard_has_the_user_s_files_under_the_names_in_its_settings(tmp_path):
    (tmp_path / "mine").mkdir()
    entry = corpus.load(shutil.copy(corpus.files_in(corpus.SHIPPED)[0], tmp_path / "mine" / "a.json"))
    for name in ("new.txt", "old.txt", "plugin.py"):
        (tmp_path / name).write_text(name)
    given = {
        "corpus": [str(tmp_path / "mine")],
        "requirement_files": [str(tmp_path / "new.txt")],
        "baseline": str(tmp_path / "old.txt"),
        "options": {"setup": str(tmp_path / "plugin.py"), "cc": "/its/own/clang"},
        "out": str(tmp_path / "out"),
    }
    folder = tmp_path / "shard"
    files.write_tree(folder, Packer(Settings().overridden(given)).pack(5, 7, {"a": "crash"}))
    order = shard.Order.model_validate_json((folder / shard.ORDER).read_bytes())
    settings = Settings.model_validate(order.settings)
    named = [
        *settings.requirement_files,
        *settings.other(settings.baseline).requirement_files,
        settings.options["setup"],
    ]
    assert [(folder / name).read_text() for name in named] == ["new.txt", "old.txt", "plugin.py"]
    assert [corpus.load(path) for name in settings.corpus for path in corpus.files_in(folder / name)] == [entry]
    assert (settings.seconds, settings.seed, settings.options["cc"]) == (5, 7, "/its/own/clang")
    assert order.claimed == {"a": "crash"}


def test_what_makes_a_finding_private_travels_with_a_shard(tmp_path, monkeypatch):
    entry = corpus.load(corpus.files_in(corpus.SHIPPED)[0]).model_copy(update={"private": True})
    monkeypatch.setattr(corpus, "overlay", lambda folders: {corpus.SHIPPED / "private" / "a.json": entry})
    shutil.copytree(ROOT / "crashes" / "ort-conv-crash", tmp_path / "ort-conv-crash")
    packer = Packer(Settings().overridden({"private": ["a"], "fail_on": "high", "out": str(tmp_path)}))
    packed = packer.pack(5, 7, {})
    settings = Settings.model_validate(shard.Order.model_validate_json(packed[shard.ORDER]).settings)
    assert (settings.private, settings.fail_on, settings.corpus) == (["a"], "high", [shard.CORPUS])
    assert json.loads(packed[f"{shard.CORPUS}/0.json"])["private"]
    earlier = f"{shard.OUT}/ort-conv-crash/finding.json"
    assert earlier in packed and earlier not in packer.pack(5, 7, {}, with_findings=False)
