"""Branch coverage of the parts of a compiler that are Python. Each branch is compiled to set a byte when it is entered.

A trace function would slow the whole interpreter down. Line numbers stay as they are, and no file is changed.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import hashlib
import importlib.machinery
import importlib.util
import marshal
import mmap
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

SITES = 1 << 18
_NAME = "__fencepost_hits__"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def _mark(node: Any, module: str, in_function: bool) -> None:
    in_function = isinstance(node, _FUNCTIONS) or (in_function and not isinstance(node, ast.ClassDef))
    for field in ("body", "orelse", "handlers", "cases", "finalbody"):
        block: list[Any] = getattr(node, field, [])
        for statement in block:
            _mark(statement, module, in_function)
        if in_function and block and field in ("body", "orelse") and not isinstance(node, (ast.With, ast.Try)):
            site = zlib.crc32(f"{module} {block[0].lineno}".encode()) % SITES
            hit = ast.parse(f"{_NAME}[{site}] = 1").body[0]
            for part in ast.walk(hit):
                ast.copy_location(part, block[0])
            has_docstring = isinstance(node, _FUNCTIONS) and ast.get_docstring(node) is not None
            block.insert(1 if has_docstring else 0, hit)


class _Loader(importlib.machinery.SourceFileLoader):
    cache: Path

    def get_code(self, fullname: str) -> Any:
        source = self.get_data(self.path)
        key = hashlib.sha256(importlib.util.MAGIC_NUMBER + os.fsencode(self.path) + source).hexdigest()[:24]
        with contextlib.suppress(OSError, EOFError, ValueError):
            return marshal.loads((self.cache / key).read_bytes())
        tree = ast.parse(source, self.path)
        _mark(tree, fullname, in_function=False)
        code = compile(tree, self.path, "exec", dont_inherit=True)
        draft = self.cache / f"{key}.{os.getpid()}"
        with contextlib.suppress(OSError):
            self.cache.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(marshal.dumps(code))
            draft.replace(self.cache / key)
        return code


class Branches:
    """Made in the server before the system is imported. It marks these modules, and those below them."""

    def __init__(self, modules: Sequence[str], cache: str) -> None:
        self._prefixes = tuple(f"{module}." for module in modules)
        self._cache = Path(cache)
        hits = mmap.mmap(-1, 2 * SITES)
        setattr(builtins, _NAME, hits)
        self._hit, self._reported = np.frombuffer(hits, np.uint8).reshape(2, SITES)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if not f"{name}.".startswith(self._prefixes):
            return None
        finders = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and type(spec.loader) is importlib.machinery.SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
            spec.loader.cache = self._cache
        return spec

    def newly_hit(self) -> Any:
        """The branches first entered since the last call."""
        sites = np.flatnonzero(self._hit != self._reported)
        self._reported[sites] = 1
        return sites if len(sites) else None
