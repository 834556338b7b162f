"""The modules that a Python file imports, read from its source."""

import ast
import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def imported_names(path: Path, package: str) -> Iterator[str]:
    """Every module that the file may import, inside functions too. `package` is the one that it is in."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except SyntaxError, ValueError:
        return  # A compiled extension, or a file whose import will report the error.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            yield from (str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant))


def modules_beside(script: Path) -> set[Path]:
    """The files in a script's own folder, and below it, that it imports directly or through each other."""
    found, pending = set(), [(script, "")]
    for path, package in pending:
        for name in imported_names(path, package):
            parts = name.split(".")
            for length in range(1, len(parts) + 1):
                stem = script.parent.joinpath(*parts[:length])
                for file, inside in ((stem / "__init__.py", length), (Path(f"{stem}.py"), length - 1)):
                    if file not in found and file.is_file():
                        found.add(file)
                        pending.append((file, ".".join(parts[:inside])))
    return found
