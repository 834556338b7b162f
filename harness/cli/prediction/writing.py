"""Predictions as CSV or JSON, in which every number reads back bit for bit."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from pydantic import TypeAdapter

from harness.cli.prediction.columns import FLAGS, Predictions
from harness.errors import BadInput
from harness.storage.csv_writing import csv_rows, header_line
from solvers.arrays import Array

# Pydantic writes floats several times faster than Python does, and what is not finite as null.
_json = TypeAdapter[Any](Any).dump_json
_FIRST_LINE_ENDINGS = (
    ",".join(FLAGS).encode(),
    *(f'"{FLAGS[1]}":{one}}}'.encode() for one in ("true", "false")),
)


def _decoded(predictions: Predictions, numbers: Array) -> list[list[Any]]:
    count = predictions.space.dimension
    return [*predictions.space.decoded(numbers[:, :count]), *numbers[:, count:].T.tolist()]


def as_csv(predictions: Predictions) -> Iterator[bytes]:
    """A header, then blocks of rows. What is undefined is an empty cell."""
    names = [
        name if components is None else f"{name}[{index}]"
        for name, components in predictions.columns
        for index in range(components or 1)
    ]
    yield header_line([*names, *FLAGS]).encode(errors="backslashreplace")
    for numbers, flags in predictions.blocks():
        if predictions.space.levels:
            columns = [
                [None if one != one else one for one in column] for column in _decoded(predictions, numbers)
            ]
            yield csv_rows([*columns, *flags.T.astype(int).tolist()]).encode()
            continue
        # One flat JSON list, with each row's last comma made a line end, is much faster than `to_csv`.
        width = numbers.shape[1] + len(FLAGS)
        cells = np.hstack([numbers, flags]).ravel().tolist()
        cells[width - 2 :: width], cells[width - 1 :: width] = flags.T.astype(int).tolist()
        text = np.frombuffer(_json(cells).replace(b"null", b"")[1:-1] + b",", np.uint8).copy()
        text[np.flatnonzero(text == ord(","))[width - 1 :: width]] = ord("\n")
        yield text.tobytes()


def as_json(predictions: Predictions) -> Iterator[bytes]:
    """A list of records, one to a line, in which a field is a list."""
    names, sizes = zip(*predictions.columns, strict=True)
    starts = accumulate((size or 1 for size in sizes), initial=0)
    places = [
        slice(start, start + size) if size else start for start, size in zip(starts, sizes, strict=False)
    ]
    keys, lead = (*names, *FLAGS), b"["
    for numbers, flags in predictions.blocks():
        inputs = predictions.space.decoded(numbers[:, : predictions.space.dimension])
        outputs = (numbers[:, place].tolist() for place in places[len(inputs) :])
        rows = zip(*inputs, *outputs, *flags.T.tolist(), strict=True)
        yield lead + b",\n".join([_json(dict(zip(keys, row, strict=True))) for row in rows])
        lead = b",\n"
    yield b"]\n"


def _is_replaceable(path: Path) -> bool:
    """Whether a file is empty or holds earlier predictions."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        first = file.readline(10**8)
    return not first or first.rstrip(b",]\n").endswith(_FIRST_LINE_ENDINGS)


def write_file(text: Iterable[bytes], out: Path) -> None:
    """Write a file that appears whole or not at all. Only earlier predictions are replaced."""
    if out.suffix.lower() in (".xlsx", ".xls", ".h5"):
        raise BadInput(f"{out}: predictions are written as CSV or JSON. End the name with .csv or .json")
    draft = out.resolve().parent / f"{uuid4().hex}.draft"
    try:
        if out.exists() and not _is_replaceable(out):
            raise BadInput(
                f"{out} exists and is not a file of predictions, so it is kept. Give --out a new name"
            )
        with draft.open("xb") as file:
            file.writelines(text)
        draft.replace(out.resolve())
    except OSError as error:
        raise BadInput(f"cannot write {out}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
