"""The pytest plugin: each corpus file is one test. Until a corpus is named, it only registers options."""

import argparse
import contextlib
from collections.abc import Generator
from pathlib import Path

import pytest

from ..config.flags import WHICH_SYSTEM


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fencepost")
    group.addoption("--fencepost-corpus", action="append", metavar="DIR", help="Replay each file of this corpus.")
    group.addoption("--fencepost-shipped", action="store_true", help="Replay the corpus that comes with fencepost.")
    group.addoption("--fencepost-option", action="append", metavar="NAME=VALUE", help="Such as provider=CUDA.")
    parser.addini("fencepost_corpus", "Corpus folders to replay when pytest is given no paths.", type="paths")
    _add_system_options(parser, "--fencepost-")


def _add_system_options(parser: pytest.Parser, prefix: str) -> None:
    for flag, keyword, metavar, repeatable, text in WHICH_SYSTEM:
        with contextlib.suppress(ValueError, argparse.ArgumentError):  # Another plugin has the name.
            parser.getgroup("fencepost").addoption(
                prefix + flag,
                dest=f"fencepost_{keyword}",
                action="append" if repeatable else "store",
                metavar=metavar,
                help=text,
            )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> Generator[None]:
    """Names like `--env` are popular, so they are ours only in a run that asks for a corpus, and only if still free."""
    result = yield
    asked = early_config.known_args_namespace
    if asked.fencepost_corpus or asked.fencepost_shipped or early_config.getini("fencepost_corpus"):
        _add_system_options(parser, "--")
    return result


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    folders = [Path(each) for each in config.option.fencepost_corpus or ()]
    if not folders and config.args_source != pytest.Config.ArgsSource.ARGS:
        folders = config.getini("fencepost_corpus")
    if folders or config.option.fencepost_shipped:
        from .corpus_tests import collect

        items += collect(session, folders, shipped=config.option.fencepost_shipped)
