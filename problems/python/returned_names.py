"""The names of a function's outputs, read from its source so that a misspelt one is found before any run."""

import ast
from collections.abc import Iterator
from pathlib import Path

SINGLE_OUTPUT = "y"
"""The name of the output of a model that returns no dict."""


def _returns(node: ast.AST) -> Iterator[ast.expr | None]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child.value
        elif not isinstance(child, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            yield from _returns(child)


def _names(value: ast.expr | None) -> list[str] | None:
    match value:
        case ast.Dict(keys=keys) if all(isinstance(key, ast.Constant) for key in keys):
            return [str(key.value) for key in keys if isinstance(key, ast.Constant)]
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(
            one.arg for one in keywords
        ):
            return [str(one.arg) for one in keywords]
        case ast.BinOp(op=op) if not isinstance(op, ast.BitOr):
            return [SINGLE_OUTPUT]
    return None


def returned_names(path: Path, function: str) -> list[str] | None:
    """None unless each `return` of a plain function is arithmetic, or a dict whose keys are written out."""
    found = [
        one
        for one in ast.parse(path.read_bytes()).body
        if isinstance(one, ast.FunctionDef) and one.name == function
    ]
    if len(found) != 1 or found[0].decorator_list:
        return None
    each = list(map(_names, _returns(found[0])))
    return (
        None if not each or None in each else list(dict.fromkeys(name for one in each for name in one or ()))
    )
