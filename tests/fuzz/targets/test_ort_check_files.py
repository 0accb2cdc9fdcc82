"""The files that `check` reads: a model in each format, its external data, and its inputs."""

import numpy as np
import onnx
import onnx.parser
import onnx.printer
import pytest
from google.protobuf import json_format, text_format
from onnx import numpy_helper

from fencepost.fuzz.check.model import input_files, inputs
from fencepost.fuzz.check.model.graph import Graph
from fencepost.fuzz.check.model.reading import read_model
from fencepost.fuzz.errors import BadInput
from fencepost.fuzz.targets.ort import reproducer
from fencepost.oracles.expectation import Unspecified
from fencepost.oracles.tensor import Tensor
from helpers import floats


def model_of(declared="float[n] x, int64[2] sizes"):
    text = f'<ir_version: 8, opset_import: ["": 17]> g ({declared}) => (float[] y) {{ y = Identity(x) }}'
    return onnx.parser.parse_model(text)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m.onnxtxt", onnx.printer.to_text),
        ("m.textproto", text_format.MessageToString),
        ("M.PBTXT", lambda model: "\ufeff" + text_format.MessageToString(model).replace("\n", "\r\n")),
        ("m.json", json_format.MessageToJson),
    ],
)
def test_a_model_in_text(tmp_path, name, write):
    text = write(model_of())
    (tmp_path / name).write_bytes(text.encode())
    assert read_model(tmp_path / name, print) == model_of()
    (tmp_path / name).write_bytes(text.replace("input", "?").replace("=>", "?").encode())
    with pytest.raises(BadInput, match=f"{name}: not an ONNX model"):
        read_model(tmp_path / name, print)


@pytest.fixture
def external(tmp_path):
    model = model_of()
    model.graph.initializer.append(numpy_helper.from_array(floats(600), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    return tmp_path / "m.onnx"


def test_external_data_behind_links(tmp_path, external):
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "w.bin").symlink_to((tmp_path / "w.bin").rename(tmp_path / "blob"))
    (tmp_path / "snapshot" / "m.onnx").symlink_to(external)
    said = []
    (weights,) = read_model(tmp_path / "snapshot" / "m.onnx", said.append).graph.initializer
    assert np.array_equal(numpy_helper.to_array(weights), floats(600)) and said[0].endswith("blob")


def test_external_data_that_is_short_or_outside_the_folder(tmp_path, external):
    (tmp_path / "w.bin").write_bytes(b"version of a pointer")
    with pytest.raises(BadInput, match="too short for 'w'"):
        read_model(external, print)
    external.write_bytes(external.read_bytes().replace(b"w.bin", b"../ww"))
    with pytest.raises(BadInput, match="outside the model's folder"):
        read_model(external, print)


def given(folder, path, model=None):
    return [each.feed() for each in input_files.given(Graph.of(model or model_of(), folder), folder / path)]


FEED = {"x": floats(3), "sizes": np.array([1, 2])}


def is_the_feed(feed):
    return {name: Tensor(x) for name, x in feed.items()} == {name: Tensor(x) for name, x in FEED.items()}


def test_the_inputs_that_a_finding_holds(tmp_path):
    """A finding has names of its own, so they go by position."""
    files = reproducer.test_data({f"v{at}": Tensor(x) for at, x in enumerate(FEED.values())}, Unspecified(""))
    for number in (0, 1):
        (tmp_path / f"test_data_set_{number}").mkdir()
        for name, content in files.items():
            (tmp_path / name.replace("set_0", f"set_{number}")).write_bytes(content)
    np.savez(tmp_path / "inputs.npz", *FEED.values())
    feeds = [*given(tmp_path, "test_data_set_0"), *given(tmp_path, "."), *given(tmp_path, "inputs.npz")]
    assert len(feeds) == 4 and all(map(is_the_feed, feeds))


def test_a_folder_of_inputs_by_name(tmp_path):
    for suffix in ("npy", "pb"):
        (tmp_path / suffix).mkdir()
    for position, (name, array) in enumerate(reversed(FEED.items())):
        np.save(tmp_path / "npy" / name, array)
        onnx.save_tensor(numpy_helper.from_array(array, name), tmp_path / "pb" / f"input_{position}.pb")
    assert all(map(is_the_feed, [*given(tmp_path, "npy"), *given(tmp_path, "pb")]))


def test_one_file_for_one_input(tmp_path):
    np.save(tmp_path / "a.npy", floats(3))
    onnx.save_tensor(numpy_helper.from_array(floats(3)), tmp_path / "a.pb")
    for name in ("a.npy", "a.pb"):
        (feed,) = given(tmp_path, name, model_of("float[n] x"))
        assert np.array_equal(feed["x"], floats(3))
        with pytest.raises(BadInput, match=r"the model takes \['x', 'sizes'\]"):
            given(tmp_path, name)


def test_the_limit_on_generated_inputs_counts_their_own_bytes(tmp_path):
    (input_set,) = inputs.sweep(Graph.of(model_of("float[192, 1024, 1024] x"), tmp_path), {}, 1, 0)
    assert input_set.nbytes == 768 << 20
    with pytest.raises(BadInput, match="over the limit of 1 GiB"):
        inputs.sweep(Graph.of(model_of("double[192, 1024, 1024] x"), tmp_path), {}, 1, 0)


def test_a_name_that_is_not_text(tmp_path):
    (tmp_path / "m.onnx").write_bytes(model_of().SerializeToString().replace(b"\x01y", b"\x01\xff"))
    with pytest.raises(BadInput, match="is not UTF-8"):
        read_model(tmp_path / "m.onnx", print)
