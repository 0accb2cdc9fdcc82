"""Changing the system's own settings in a tensor Case."""

from dataclasses import replace

from ....oracles.tensor import Case


def with_options(case: Case, **options: str) -> Case:
    return replace(case, options={**case.options, **options})
