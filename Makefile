PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1
# The tests start fencepost hundreds of times, and each start would compile it again.
unexport PYTHONDONTWRITEBYTECODE

# One uv cache for .venv and for the releases that the tests install, so that what both hold is stored once.
export FENCEPOST_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fencepost
export UV_CACHE_DIR ?= $(FENCEPOST_CACHE)/uv-downloads
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4

.PHONY: fuzz quick test lint lower-bounds setup

fuzz: setup
	$(BIN)/fencepost run --time 1m --exit-zero --out build/crashes

quick: setup
	$(PYTEST) --dist loadfile -m 'not slow' tests

test: setup
	$(PYTEST) --dist loadfile

lower-bounds: setup
	scripts/lower-bounds

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fencepost needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	touch $@
