"""Changing a module when the script imports it, so that a script which does not need it never loads it."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

Change = Callable[[ModuleType], None]


class _Loader:
    def __init__(self, real: Any, change: Change) -> None:
        self._real = real
        self._change = change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = self._real
        module.__spec__.loader = self._real
        self._real.exec_module(module)
        self._change(module)


class _Finder:
    def __init__(self, name: str, change: Change) -> None:
        self._name = name
        self._change = change
        self._is_asking_others = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_asking_others:
            return None
        self._is_asking_others = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_asking_others = False
        if spec and spec.loader:
            loader: Any = _Loader(spec.loader, self._change)
            spec.loader = loader
        return spec


def after_import(name: str, change: Change) -> None:
    if name in sys.modules:
        change(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, change))
