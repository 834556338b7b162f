"""Rows in HDF5, stored as one dataset per column."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import h5py
import numpy as np
from numpy.typing import DTypeLike, NDArray

_LONG_ROW = 10_000


def _checksum(texts: Iterable[bytes]) -> int:
    """The CRC-32 of a column of text. HDF5's own checksum would cover only the addresses of the texts."""
    return zlib.crc32(b"\0".join(texts))


def write_text(group: h5py.Group, name: str, texts: Sequence[str]) -> None:
    # HDF5 strings end at a NUL, and must be valid UTF-8; a model's log need be neither.
    clean = [text.replace("\0", "\\0").encode(errors="backslashreplace") for text in texts]
    dataset = group.create_dataset(name, data=np.array(clean, object), dtype=h5py.string_dtype())
    dataset.attrs["crc32"] = _checksum(clean)


def write_numbers(group: h5py.Group, name: str, numbers: NDArray[Any]) -> None:
    """Write an array with a checksum, so that damage gives an error and not a wrong number."""
    group.create_dataset(name, data=numbers, fletcher32=bool(numbers.size and numbers.ndim))


def write_stacked(group: h5py.Group, name: str, parts: list[NDArray[Any]]) -> None:
    """As `write_numbers` of the parts joined. A large field's are written in turn, to spare a copy."""
    if parts[0].ndim == 1 or parts[0].shape[1] < _LONG_ROW or not any(map(len, parts)):
        write_numbers(group, name, np.concatenate(parts))
        return
    shape, start = (sum(map(len, parts)), parts[0].shape[1]), 0
    dataset = group.create_dataset(name, shape, float, chunks=(1, shape[1]), fletcher32=True)
    for part in parts:
        dataset[start : (start := start + len(part))] = part


def write_columns(group: h5py.Group, **columns: Any) -> None:
    """Write each keyword as a dataset: a list of strings as text, and anything else as numbers."""
    for name, column in columns.items():
        if isinstance(column, list) and (not column or isinstance(column[0], str)):
            write_text(group, name, column)
        else:
            write_numbers(group, name, np.asarray(column))


def read_column(group: h5py.Group, name: str) -> list[Any]:
    """A dataset as a list. Raises `ValueError` if its text is damaged."""
    dataset = group[name]
    column: list[Any] = dataset[()].tolist()
    if dataset.dtype.kind != "O":
        return column
    # The earliest files of format version 1 have no checksum on their text.
    if "crc32" in dataset.attrs and dataset.attrs["crc32"] != _checksum(column):
        raise ValueError(f"{dataset.name} fails its checksum")
    return [text.decode() for text in column]


def read_rows(group: h5py.Group, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(read_column(group, name) for name in names), strict=True)


def write_ragged(group: h5py.Group, name: str, rows: Sequence[NDArray[Any]], dtype: DTypeLike) -> None:
    """Write arrays of different sizes end to end, and where each starts in the dataset NAME_offsets."""
    write_numbers(group, name, np.concatenate([row.ravel() for row in rows], dtype=dtype, casting="unsafe"))
    write_numbers(group, f"{name}_offsets", np.cumsum([0, *(row.size for row in rows)]))


def read_ragged(group: h5py.Group, name: str) -> list[NDArray[Any]]:
    """The arrays that `write_ragged` wrote, each flattened."""
    return np.split(group[name][()], group[f"{name}_offsets"][1:-1])


def spans(keys: Sequence[Any]) -> Iterator[tuple[Any, slice]]:
    """Each stretch of equal consecutive keys, as the key and the slice of its rows."""
    start = 0
    for key, members in groupby(keys):
        stop = start + len(list(members))
        yield key, slice(start, stop)
        start = stop
