"""Blind campaigns on real releases."""

import json
import subprocess

import onnx
import pytest
from onnx import numpy_helper

from helpers import fencepost, python_with


@pytest.mark.slow
def test_both_over_reads_are_found_and_shrunk(tmp_path):
    blind = ("--no-corpus", "--cases", 800, "--seed", 1, "--timeout", "10s")
    ran = fencepost(tmp_path, "run", "ort-split", *blind, "--with", "onnxruntime==1.28.0")
    assert ran.status == 1 and ran.json["targets"][0]["release"] == "1.28.0"
    for name in ("ort-split-negative-size", "ort-split-sum-wraps-to-extent"):
        record, folder = ran.record(name), tmp_path / "crashes" / name
        assert (record["kind"], record["private"]) == ("out-of-bounds", False)
        assert len(onnx.load(folder / "model.onnx").graph.node[0].output) <= 3
        assert numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / "input_0.pb")).size <= 4
        pasted = tmp_path / "pasted.py"
        pasted.write_bytes((folder / "repro.py").read_bytes())
        assert subprocess.run([python_with("onnxruntime==1.28.0"), pasted]).returncode == 1
        assert fencepost(tmp_path, "replay", folder).status == 0
    assert json.dumps(str(tmp_path))[1:-1] not in (folder / "finding.json").read_text()
