"""Tables as CSV in which a user's text stays text, and as aligned text for the terminal."""

from pathlib import Path
from typing import TextIO

import pandas as pd

from harness.analysis.reading import Analysis
from harness.analysis.tables import TABLES
from harness.analysis.writing import writing_in

_FORMULA_STARTS = ("=", "+", "-", "@")


def _defused(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula, unless an apostrophe leads it."""
    risky = isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r")
    )
    return f"'{value}" if risky else value


def write_csv(table: pd.DataFrame, file: TextIO) -> None:
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_defused, na_action="ignore")
    # With this line end, a text that holds either character is quoted.
    safe.rename(columns=_defused).to_csv(file, index=False, lineterminator="\r\n")


def as_text(table: pd.DataFrame, width: int) -> str:
    """Without empty columns. Columns that do not fit go on below, beside the same row numbers."""
    shown = table.dropna(axis="columns", how="all")
    return shown.to_string(line_width=width, na_rep="", float_format="{:.6g}".format)


def export(analysis: Analysis, folder: Path) -> dict[Path, int]:
    """Write each table that the study supports, and return the files with their numbers of rows."""
    written = {}
    for name, build in TABLES.items():
        table, path = build(analysis), folder / f"{name}.csv"
        with writing_in(folder):
            if len(table):
                with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                    write_csv(table, file)
                written[path] = len(table)
    return written
