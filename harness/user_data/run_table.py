"""One table of runs, from one file or two, with names for columns that have only numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.errors import BadInput
from problems.tables import Table, read_table
from problems.tables.names import is_pattern, loose
from solvers.arrays import Array, Integers, Mask
from solvers.inputs.space import InputSpace

PICKED, DRAWN, CHOSEN = "picked", "drawn", "chosen"
"""The column in which `pce sample --auto` says how each point came about, and its two words."""

_LABEL = re.compile(r"(run|case|eval|sample|job|row)?(id|no|nr|number|index)?\.?|#|interface|seed|unnamed:0")
_ENDS_IN_ID = re.compile(r".*[_ -]id", re.IGNORECASE)


def is_label(table: Table, at: int) -> bool:
    """Whether a column only names or numbers the runs."""
    name, known = table.names[at], table.values[np.isfinite(table.values[:, at]), at]
    is_named_so = _LABEL.fullmatch(loose(name)) or _ENDS_IN_ID.fullmatch(name) or loose(name) == PICKED
    counts = len(known) > 3 and (np.diff(known) == 1).all()
    return bool((known == known.round()).all() and (is_named_so or counts))


def drawn_rows(table: Table) -> Mask:
    """The rows that `auto` did not choose, and so follow the inputs' distribution."""
    if PICKED not in table or (words := table.words.get(table.position(PICKED))) is None:
        return np.ones(len(table), bool)
    return np.asarray(np.strings.lower(words) != CHOSEN)


def points_of(table: Table, space: InputSpace) -> Array:
    """The physical points of a table's rows, with NaN where a value is missing."""
    x = np.empty((len(table), space.dimension))
    x[:, ~space.are_words] = table.columns(
        [name for d, name in enumerate(space.names) if not space.are_words[d]]
    )
    for d in np.flatnonzero(space.are_words).tolist():
        words = table.text(space.names[d])
        try:
            x[:, d] = space.levels[d].encoded(words)
        except ValueError as error:
            row = next(row for row, word in enumerate(words.tolist()) if str(error).startswith(repr(word)))
            raise BadInput(
                f"{table.path}, line {table.lines[row]}, column {space.names[d]}: {error}"
            ) from None
    return x


def _unnamed(table: Table) -> list[int]:
    """The columns of a table that has no header, or pandas' numbers for one, apart from pandas' index."""
    return [at for at, name in enumerate(table.names) if name] if table.is_numbered else []


def _named(table: Table, columns: Sequence[int], names: Sequence[str]) -> Table:
    new = dict(zip(columns, names, strict=True))
    return replace(table, names=[new.get(at, name) for at, name in enumerate(table.names)], has_header=True)


def _counted(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{number}" for number in range(1, count + 1)]


def _rows_alike(first: Table, second: Table) -> Integers:
    """For each row of the first table, that of the second: by a column of run numbers, or else in order."""
    for at, name in enumerate(first.names):
        if name in second.names and is_label(first, at) and at not in first.faults:
            own, other = first.values[:, at], second.values[:, second.names.index(name)]
            if len(set(own)) == len(own) and len(set(other)) == len(other):
                if strange := set(other) - set(own):
                    raise BadInput(f"{second.path} has the run {min(strange):g}, which {first.path} has not")
                rows = {number: row for row, number in enumerate(other.tolist())}
                return np.array([rows.get(number, -1) for number in own.tolist()])
    if len(first) != len(second):
        raise BadInput(
            f"{first.path} has {len(first):,} rows, and {second.path} has {len(second):,}. Give each run a "
            "row in "
            "both, with NaN for a failed one, or give both a column of run numbers"
        )
    return np.arange(len(first))


def _side_by_side(first: Table, second: Table) -> Table:
    """The first table with the other columns of the second. A run that the second lacks has no outputs."""
    rows, width = _rows_alike(first, second), len(first.names)
    own = [at for at, name in enumerate(second.names) if name and name not in first]
    values = np.where(rows[:, None] < 0, np.nan, second.values[rows][:, own])
    return replace(
        first,
        names=[*first.names, *(second.names[at] for at in own)],
        values=np.hstack([first.values, values]),
        faults=first.faults
        | {
            width + n: f"beside it {second.path}, {second.faults[at]}"
            for n, at in enumerate(own)
            if at in second.faults
        },
        notes=[*first.notes, *(f"in {second.path.name}, {note}" for note in second.notes)],
    )


def read_run_table(
    path: Path, second: Path | None, inputs: Sequence[str], outputs: Sequence[str], columns: Sequence[str]
) -> tuple[Table, list[str]]:
    """The table, and the names of the columns that the second file has given it.

    Args:
        second: The file of the outputs, if they are not in the first.
        inputs: The names of the uncertain inputs, if they are declared.
        outputs, columns: The options of `pce fit`.
    """
    table = read_table(path, [*inputs, *outputs], columns)
    if not (table.has_header or second):
        raise BadInput(
            f"{path} has no header. Name its {len(table.names)} columns, as in --columns width,load,stress"
        )
    unnamed = _unnamed(table)
    if unnamed and not any(name in table or is_pattern(name) for name in inputs):
        names = list(inputs) or _counted("x", len(unnamed) - (not second))
        rest = len(unnamed) - len(names)
        if rest < 0 or (rest > 0) == bool(second):
            raise BadInput(
                f"{path} has {len(unnamed)} columns without names, and there are {len(names)} inputs. Name "
                "the "
                "columns, as in --columns width,load,stress"
            )
        names += _counted("y", rest)
        table = _named(table, unnamed, names)
        table.notes.append(f"its columns have no names, and are taken in order as {', '.join(names[:12])}")
    if not second:
        return table, []
    other = read_table(second, outputs)
    if unnamed := _unnamed(other):
        other = _named(
            other, unnamed, outputs if len(outputs) == len(unnamed) else _counted("y", len(unnamed))
        )
    both = _side_by_side(table, other)
    return both, both.names[len(table.names) :]
