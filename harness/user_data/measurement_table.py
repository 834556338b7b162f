"""Measurements in a user's table: a column for each output, and a row for each repeat or position."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.errors import BadInput
from harness.user_data.measurements import COMPONENT, abscissa_names
from problems.tables import Table, read_table
from problems.tables.names import listed, loose, without_unit
from solvers.arrays import Array
from solvers.fields.result import AnyResult, FieldResult

_NOISE_WORDS = ("noise", "std", "sigma")


@dataclass(frozen=True)
class MeasurementTable:
    """A table's readings and noise levels by name, and notes on what was left out."""

    values: dict[str, Array]
    noise: dict[str, Array]
    notes: list[str]


def _at_positions(table: Table, name: str, columns: dict[float, str], along: Array) -> dict[str, str]:
    """The column of each component, from headers that give positions, such as u_0.25."""
    found: dict[str, str] = {}
    for position, column in columns.items():
        nearest = np.abs(along - position).argmin()
        if abs(along[nearest] - position) > 1e-6 * np.ptp(along) or f"{name}[{nearest}]" in found:
            raise BadInput(
                f"{table.path}: {name} has no component of its own at the position of {column}. "
                f"To measure between components, give a column {name} beside one of positions"
            )
        found[f"{name}[{nearest}]"] = column
    return found


def _component_columns(table: Table, name: str, size: int, along: Array | None) -> dict[str, str]:
    """The column of each of a field's components, by names such as u[0].

    A header such as u_1 may count from 0 or from 1, so in that form all components must be there.
    """
    parts = [COMPONENT.fullmatch(column) for column in table.names]
    if named := {part[0]: part[0] for part in parts if part and loose(part[1]) == loose(name)}:
        return named
    pattern = re.compile(rf"{re.escape(name)}[_ .]?(-?\d+(\.\d+)?(e[-+]?\d+)?)", re.IGNORECASE)
    numbered = {
        float(match[1]): one for one in table.names if (match := pattern.fullmatch(without_unit(one)))
    }
    may_count = all(number.is_integer() and 0 <= number <= size for number in numbered)
    if along is not None and not may_count and name not in table:
        return _at_positions(table, name, numbered, along)
    if numbered and len(numbered) != size and name not in table:
        raise BadInput(
            f"{table.path} has {len(numbered):,} columns such as {numbered[min(numbered)]}, but {name} has "
            f"{size:,} components. Say which they are by names such as {name}[0], which is the first"
        )
    in_order = [numbered[number] for number in sorted(numbered)] if len(numbered) == size else []
    return {f"{name}[{component}]": column for component, column in enumerate(in_order)}


def read_measurements(path: Path, results: Mapping[str, AnyResult]) -> MeasurementTable:
    """Read the columns of a table that name an output, a component, an abscissa or a noise level."""
    table = read_table(path, list(results))
    columns: dict[str, str] = {}
    axes = abscissa_names(results)
    for name, result in results.items():
        parts = {}
        if isinstance(result, FieldResult):
            along = np.asarray(results[axes[name]].mean) if name in axes else None
            parts = _component_columns(table, name, result.components, along)
        columns |= parts or ({name: name} if name in table else {})
    # The abscissa that a command model calls stress.time is plain time in a laboratory's table.
    for name, axis in axes.items():
        if name in columns and axis not in columns and (short := axis.removeprefix(f"{name}.")) in table:
            columns[axis] = short
    if not columns.keys() - axes.values():
        header = f"Its columns are {listed(table.names, 12)}" if table.has_header else "It has no header"
        raise BadInput(f"{path} needs a column named after an output: {listed(list(results), 12)}. {header}")
    noise = {}
    for name in columns.keys() & results.keys() - set(axes.values()):
        if found := [one for one in (*(f"{name}_{w}" for w in _NOISE_WORDS), "noise") if one in table]:
            if "%" in table.names[table.position(found[0])]:
                raise BadInput(
                    f"{path}: the column {found[0]} must be in the units of {name}, not in percent"
                )
            noise[name] = found[0]
    used = {table.position(column) for column in [*columns.values(), *noise.values()]}
    others = [name for at, name in enumerate(table.names) if name and at not in used]
    inputs = next(iter(results.values())).space.names
    for name in (name for name in inputs if name in table and table.position(name) not in used):
        raise BadInput(
            f"{path} has a column for the input {name}, but all rows are taken as measurements at the same "
            "unknown inputs. Remove the column. An experiment at other conditions is another output of the "
            "model"
        )
    notes = list(table.notes)
    if others:
        notes.append(f"columns that name no output are left out: {listed(others)}")
    values = {name: table.column(column) for name, column in columns.items()}
    if empty := [name for name in results if name in values and np.isnan(values[name]).all()]:
        notes.append(f"there are no values of {listed(empty)}")
    return MeasurementTable(
        values,
        {name: table.column(column) for name, column in noise.items()},
        [f"{path}: {note}" for note in notes],
    )
