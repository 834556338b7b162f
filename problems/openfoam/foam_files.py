"""OpenFOAM's files through foamlib, which is an optional dependency."""

import contextlib
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from problems.model import ModelError


def require_foamlib() -> None:
    """Raise `ModelError` unless foamlib is installed."""
    if not find_spec("foamlib"):
        raise ModelError("OpenFOAM models need foamlib. Install it with: pip install foamlib")


def existing(path: Path) -> Path | None:
    """The file or its .gz form, if there is either."""
    return next(filter(Path.is_file, [path, path.with_name(f"{path.name}.gz")]), None)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open a file, or its .gz form, as a mapping. Data without a keyword is under the key None."""
    from foamlib import FoamFile, FoamFileDecodeError

    try:
        with FoamFile(existing(path) or path) as file:
            yield file
    except FoamFileDecodeError as error:
        raise ModelError(f"cannot read {path}: {str(error)[:500]}") from None


def header(kind: str, name: str, data_format: str) -> bytes:
    """The FoamFile dictionary that starts a file of the class `kind`."""
    entries = (
        f'version 2.0; format {data_format}; arch "LSB;label=32;scalar=64"; class {kind}; object {name};'
    )
    return f"FoamFile {{ {entries} }}\n".encode()
