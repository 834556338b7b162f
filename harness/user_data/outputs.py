"""Which columns of a table are outputs."""

import re
from collections.abc import Sequence

import numpy as np

from harness.errors import BadInput
from harness.user_data.run_table import is_label
from problems.tables import Table
from problems.tables.cells import is_number
from problems.tables.names import is_pattern, listed, without_unit
from solvers.arrays import Array

MOST_UNNAMED_OUTPUTS = 20


def named_columns(table: Table, outputs: Sequence[str], fields: Sequence[str]) -> list[str]:
    """The columns that the options ask for."""
    return [
        name for one in [*outputs, *(_field_parts(one)[1] for one in fields)] for name in _matches(table, one)
    ]


def _matches(table: Table, option: str) -> list[str]:
    if option in table or not is_pattern(option):
        return [option]
    if not (found := table.matching(option)):
        raise BadInput(f"no column matches {option!r}. {table.listing}")
    return found


def _field_parts(option: str) -> tuple[str, str]:
    """The name and the pattern of a --field option. `pressure=p_*` is called pressure, and `p_*` is p."""
    name, _, pattern = option.partition("=")
    if not pattern or is_pattern(name) or not is_pattern(pattern) or not pattern.strip("*?"):
        name, pattern = re.split("[*?]", option)[0].rstrip("_-.:=@([ ") or "field", option
    if not is_pattern(pattern):
        raise BadInput(f"--field takes a pattern in quotes, such as 'p_*', not {option!r}")
    return name, pattern


def _field(table: Table, option: str, inputs: set[int]) -> dict[str, Array]:
    """The field of a --field option. Numbers in the columns' names give its order and its positions."""
    name, pattern = _field_parts(option)
    columns = [one for one in _matches(table, pattern) if table.position(one) not in inputs]
    if len(columns) < 2:
        raise BadInput(f"--field {option!r} must match several columns that are no inputs")
    before, *_, after = re.split("[*?]", pattern)
    middles = [
        bare[len(before) : len(bare) - len(after)]
        for bare in (one if after else without_unit(one) for one in columns)
    ]
    numbers = [middle.lstrip("_ ") for middle in middles]
    numbered = [bool(re.fullmatch(r"[-+.\deE]+", number)) and is_number(number) for number in numbers]
    if not all(numbered):
        if sum(numbered) > len(columns) / 2:
            odd = listed([one for one, has_number in zip(columns, numbered, strict=True) if not has_number])
            raise BadInput(f"--field {option!r} matches numbered columns, but also {odd}. Rename those")
        return {name: table.columns(columns)}
    positions, order = np.unique(np.array(numbers, float), return_index=True)
    if len(order) < len(columns):
        raise BadInput(f"--field {option!r} matches two columns with the same number")
    found = {name: table.columns(columns)[:, order]}
    if positions[0] not in (0, 1) or (np.diff(positions) != 1).any():
        found[f"{name}.position"] = np.broadcast_to(positions, found[name].shape)
    return found


def _why_no_output(table: Table, at: int) -> str | None:
    """Why a column does not look like an output."""
    known = table.values[np.isfinite(table.values[:, at]), at]
    if is_label(table, at):
        return "a label"
    if at in table.faults:
        return f"text in {table.faults[at].partition(',')[0]}"
    if not len(known):
        return "empty"
    return "constant" if len(known) > 1 and (known == known[0]).all() else None


def _other_columns(table: Table, inputs: set[int]) -> tuple[list[str], list[str]]:
    """The columns that look like outputs, and a note on those that do not."""
    reasons = {
        at: _why_no_output(table, at) for at, name in enumerate(table.names) if name and at not in inputs
    }
    filled = {at: np.isfinite(table.values[:, at]).sum() for at, fault in reasons.items() if not fault}
    # A run that lacks any output has failed, so a mostly empty column would cost the others their rows.
    reasons |= {at: "mostly empty" for at, count in filled.items() if 2 * count < max(filled.values())}
    chosen = [table.names[at] for at, why in reasons.items() if not why]
    passed = [f"{table.names[at]} ({why})" for at, why in reasons.items() if why and why != "a label"]
    if not chosen:
        others = f" The other columns are {listed(passed)}." if passed else ""
        raise BadInput(f"{table.path} has no column of results beside the inputs.{others}")
    if len(chosen) > MOST_UNNAMED_OUTPUTS:
        raise BadInput(
            f"{table.path} has {len(chosen):,} columns beside the inputs: {listed(chosen)}. "
            "Name the outputs with --output, or join columns with --field"
        )
    return chosen, [f"columns that are not fitted: {listed(passed)}"] if passed else []


def read_outputs(
    table: Table, inputs: Sequence[str], outputs: Sequence[str], fields: Sequence[str]
) -> tuple[dict[str, Array], list[str]]:
    """The outputs' values by name (N, or N × components for a field), and notes for the user.

    `outputs` and `fields` are the --output and --field options. Without either, every column that looks
    like an output is one.
    """
    taken = {table.position(name) for name in inputs}
    names, notes = named_columns(table, outputs, ()), list[str]()
    if not (outputs or fields):
        names, notes = _other_columns(table, taken)
    by_position = {table.position(name): name for name in names}
    for at in by_position.keys() & taken:
        raise BadInput(f"{by_position[at]} is an input, so it cannot be an output")
    found = {name: table.column(name) for name in by_position.values()}
    for option in fields:
        field = _field(table, option, taken)
        if twice := field.keys() & found.keys():
            raise BadInput(
                f"two outputs are called {min(twice)}. Name the field, as in --field 'NAME={option}'"
            )
        found |= field
    return found, notes
