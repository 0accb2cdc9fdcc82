"""The worker's own code for calling a system, as text for a `repro.py`. It is read, never imported."""

import ast
import functools
from pathlib import Path

from .. import worker

_CALLS = Path(worker.__file__).with_name("calls")


@functools.cache
def excerpt(module: str, *names: str) -> str:
    """These definitions of `worker/calls/MODULE.py`, after the imports and other definitions that they use.

    It belongs inside `attempt()`, where a system that does not import cannot be taken for the symptom.
    """
    statements: dict[str, None] = {}
    _collect(_CALLS / f"{module}.py", set(names), statements)
    imports = [text for text in statements if text.startswith(("import ", "from "))]
    plain = [text.removeprefix("import ") for text in imports if text.startswith("import ")]
    lines = [f"import {', '.join(plain)}"] if plain else []
    lines += [text for text in imports if text.startswith("from ")]
    lines += [text for text in statements if text not in imports]
    return "\n".join(lines)


def with_imports_joined(source: str) -> str:
    """Several excerpts each start with their own plain imports. One line does for all."""
    lines = source.splitlines()
    imports = [line for line in lines if line.startswith("import ")]
    modules = {module for line in imports for module in line.removeprefix("import ").split(", ")}
    return "\n".join([f"import {', '.join(sorted(modules))}", *(line for line in lines if line not in imports)])


def _collect(path: Path, names: set[str], statements: dict[str, None]) -> None:
    """Add the text of each statement that these names need, in the file's order."""
    definitions = _definitions(path)
    if missing := names - definitions.keys():
        raise LookupError(f"{path.name} does not define {', '.join(sorted(missing))}")
    needed: set[str] = set()
    while names := names - needed:
        needed |= names
        used = {node.id for name in names for node in ast.walk(definitions[name]) if isinstance(node, ast.Name)}
        names = used & definitions.keys()
    for name, statement in definitions.items():
        if name not in needed:
            continue
        if isinstance(statement, ast.ImportFrom) and statement.level:
            folder = path.parents[statement.level - 1]
            _collect(folder.joinpath(*(statement.module or "").split(".")).with_suffix(".py"), {name}, statements)
        else:
            statements[ast.unparse(statement).replace("\n\n", "\n")] = None


@functools.cache
def _definitions(path: Path) -> dict[str, ast.stmt]:
    """The statement that gives each top-level name its value. An import of several names is split up."""
    definitions: dict[str, ast.stmt] = {}
    for statement in _WithoutAnnotations().visit(ast.parse(path.read_bytes())).body:
        match statement:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                definitions[name] = statement
            case ast.Import(aliases):
                for alias in aliases:
                    name = alias.asname or alias.name.partition(".")[0]
                    earlier = definitions.get(name)  # `import a.b` and `import a.c` both give `a`.
                    others = earlier.names if isinstance(earlier, ast.Import) else []
                    definitions[name] = ast.Import([*others, alias])
            case ast.ImportFrom(module, aliases, level):
                for alias in aliases:
                    definitions[alias.asname or alias.name] = ast.ImportFrom(module, [alias], level)
    return definitions


class _WithoutAnnotations(ast.NodeTransformer):
    """They would need imports of their own, and a recent Python."""

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """Those of a named tuple are its fields."""
        node.body = [item if isinstance(item, ast.AnnAssign) else self.visit(item) for item in node.body]
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            return node
        return ast.copy_location(ast.Assign([node.target], node.value), node)
