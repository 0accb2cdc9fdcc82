"""A stored tensor case that its target cannot take is refused, before any system starts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.cli import main
from fencepost.oracles.tensor import Tensor
from helpers import floats, one_node

DAMAGED = Path(__file__).parent / "damaged"
VALID = {
    "ort-ops": one_node("Concat", floats(2), floats(2), axis=0),
    "iree-bounds": one_node("Concat", floats(2), floats(2), axis=0),
    "torch-ops": one_node("flip", floats(2), dim=0),
    "torch-compile": one_node("flip", floats(2), dim=0),
}


def stored_and_read(name, case):
    target = targets.every()[name]
    return target.decode(target.encode(case))


@pytest.mark.parametrize(
    ("file", "message"),
    [("misspelt-option.json", "there is no option 'optimise'"), ("torch-string-operand.json", "c holds strings")],
)
def test_replay_says_what_is_wrong(file, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["replay", str(DAMAGED / file)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", VALID)
def test_an_unknown_option_is_refused(name):
    assert stored_and_read(name, VALID[name]) == VALID[name]
    with pytest.raises(ValueError, match="no option 'colour'"):
        stored_and_read(name, replace(VALID[name], options={"colour": "red"}))


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("ort-ops", one_node("Neg", np.array(["a"]))),
        ("iree-bounds", one_node("Concat", np.array(["a"]), np.array(["b"]), axis=0)),
        ("torch-compile", one_node("flip", np.array(["a"]), dim=0)),
        ("torch-ops", one_node("flip", floats(2), dim=Tensor(0))),
    ],
)
def test_an_operand_that_the_system_cannot_take_is_refused(name, case):
    with pytest.raises(ValueError):
        stored_and_read(name, case)
