"""The pytest plugin: it makes a test of each corpus file, or judges the Triton kernels that tests launch. Until it is
asked for either, it only registers options.

pytest loads this file wherever fencepost is installed, so it must work with any pytest and pluggy that run on our
Pythons: from pytest 6.2 on. Only `corpus_tests` and `kernels` may need a later one.
"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

import pytest

from ..config.flags import WHICH_SYSTEM
from ..worker.launch_devices import DEVICES, arch_of

OLDEST_PYTEST = (8, 4)  # that can replay a corpus or judge kernels

_THIS_PYTEST = tuple(int(part) for part in pytest.__version__.split(".")[:2] if part.isdigit())
_IS_TOO_OLD = _THIS_PYTEST < OLDEST_PYTEST


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.register(_Early())
    group = parser.getgroup("fencepost")
    group.addoption("--fencepost-corpus", action="append", metavar="DIR", help="Replay each file of this corpus.")
    group.addoption("--fencepost-shipped", action="store_true", help="Replay the corpus that comes with fencepost.")
    group.addoption("--fencepost-option", action="append", metavar="NAME=VALUE", help="Such as provider=CUDA.")
    _add_kernel_options(group)
    ini_type = "args" if _IS_TOO_OLD else "paths"  # pytest 6 lacks the latter.
    parser.addini("fencepost_corpus", "Corpus folders to replay when pytest is given no paths.", type=ini_type)
    for flag, keyword, metavar, repeatable, text in WHICH_SYSTEM:
        _add_option(parser, f"--fencepost-{flag}", keyword, metavar, repeatable, text)


def _add_kernel_options(group: pytest.OptionGroup) -> None:
    add = group.addoption
    add("--fencepost-kernels", action="store_true", help="Run with no GPU, and judge each launch of a Triton kernel.")
    add("--fencepost-arch", type=arch_of, choices=list(DEVICES), help="The GPU to compile for. Default: 80, for sm_80.")
    add("--fencepost-blocks", type=int, metavar="N", help="Sample a launch of more. Default: by their cost.")
    add("--fencepost-strict", action="store_true", help="Status 3 if any launch was not judged.")
    add("--fencepost-out", metavar="DIR", help="Where the findings of kernels are saved. Default: crashes.")
    add("--fencepost-json", metavar="FILE", help="Write what was judged of each test's launches.")


def _add_option(parser: pytest.Parser, name: str, keyword: str, metavar: str, repeatable: bool, text: str) -> None:
    action = "append" if repeatable else "store"
    parser.getgroup("fencepost").addoption(name, dest=f"fencepost_{keyword}", action=action, metavar=metavar, help=text)


def _is_free(parser: pytest.Parser, name: str) -> bool:
    """Adding the option is no test: pytest 8 notices a clash only later, and then ends the run."""
    try:
        _, unknown = parser.parse_known_and_unknown_args([name])
    except pytest.UsageError:  # It is known, and wants a value.
        return False
    return name in unknown


def _require_recent_pytest(work: str, command: str) -> None:
    if _IS_TOO_OLD:
        major, minor = OLDEST_PYTEST
        raise pytest.UsageError(
            f"fencepost: {work} needs pytest {major}.{minor} or later, and this is {pytest.__version__};"
            f" upgrade pytest, or use `fencepost {command}`"
        )


class _Early:
    @pytest.hookimpl(tryfirst=True)  # A conftest.py may ask for the GPU as it is imported.
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        _start_kernels(early_config, early_config.known_args_namespace)


def _start_kernels(config: pytest.Config, asked: argparse.Namespace) -> None:
    is_under_check = "fencepost_worker.launching" in sys.modules  # That has its own stand-in for the GPU.
    if asked.fencepost_kernels and not is_under_check and not config.pluginmanager.has_plugin("fencepost-kernels"):
        _require_recent_pytest("judging kernels", "check")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the command does, before NumPy is imported.
        from .kernels import Kernels

        config.pluginmanager.register(Kernels(config, asked), "fencepost-kernels")


def pytest_configure(config: pytest.Config) -> None:
    _start_kernels(config, config.option)
    for name in ("arch", "blocks", "strict", "out", "json"):
        if config.getoption(f"fencepost_{name}") and not config.option.fencepost_kernels:
            raise pytest.UsageError(f"fencepost: --fencepost-{name} needs --fencepost-kernels")


@pytest.hookimpl(trylast=True)  # After pytest's own, which loads the project's conftest.py and so its options.
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    """Names like `--env` are popular, so they are ours only in a run that asks for a corpus, and only if still free."""
    asked = early_config.known_args_namespace
    if asked.fencepost_corpus or asked.fencepost_shipped or early_config.getini("fencepost_corpus"):
        for flag, keyword, metavar, repeatable, text in WHICH_SYSTEM:
            if _is_free(parser, f"--{flag}"):
                _add_option(parser, f"--{flag}", keyword, metavar, repeatable, text)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if _wants_corpus(session.config):
        _require_recent_pytest("replaying a corpus", "replay")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    if _wants_corpus(config):
        from .corpus_tests import collect

        items += collect(session, _corpus_folders(config), shipped=config.option.fencepost_shipped)


def _wants_corpus(config: pytest.Config) -> bool:
    return config.option.fencepost_shipped or bool(_corpus_folders(config))


def _corpus_folders(config: pytest.Config) -> list[Path]:
    if config.option.fencepost_corpus:
        return [Path(folder) for folder in config.option.fencepost_corpus]
    if config.option.file_or_dir:
        return []
    return config.getini("fencepost_corpus")
