"""Digests of source files that stay the same when only comments change."""

import ast
import hashlib
import re
import warnings
from pathlib import Path

_LARGEST_SOURCE = 2_000_000
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
# Strings and embedded code come first, since // within them starts no comment of the dictionary's.
_FOAM_COMMENT = re.compile(
    rb'("(?:\\.|[^"\\])*"|#\{.*?#\})|(?:\s|(?<![^\s;])(?://[^\n]*|/\*.*?\*/))+', re.DOTALL
)
_FOAM_HEADER = re.compile(rb"^\s*FoamFile\s*\{", re.MULTILINE)


def _python_code(text: bytes) -> bytes | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        # A script may parse its own docstring, as docopt does.
        for node in () if b"__doc__" in text else ast.walk(tree):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
        interpreter = text.partition(b"\n")[0] if text.startswith(b"#!") else b""
        return interpreter + ast.unparse(tree).encode(errors="backslashreplace")
    except SyntaxError, ValueError, RecursionError:
        return None


def meaning_of(name: str, text: bytes) -> str | None:
    """The digest of Python code or of an OpenFOAM dictionary, without comments. None for any other file."""
    if not text or len(text) > _LARGEST_SOURCE:
        return None
    if name.endswith(".py"):
        code = _python_code(text)
    elif _FOAM_HEADER.search(text[:4096]) and b"\0" not in text:
        code = _FOAM_COMMENT.sub(lambda match: match[1] or b" ", text).strip()
    else:
        return None
    return None if code is None else hashlib.sha256(code).hexdigest()


def python_meaning(path: Path) -> str | None:
    """As `meaning_of`, for a file that may be Python."""
    return meaning_of(path.name, path.read_bytes()) if path.suffix == ".py" else None
