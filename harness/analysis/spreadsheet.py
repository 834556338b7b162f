"""Data frames as CSV files, and as aligned text for the terminal."""

import re
from pathlib import Path
from typing import TextIO

import pandas as pd

from harness.analysis.reading import Analysis
from harness.analysis.tables import TABLES
from harness.errors import BadInput
from harness.storage.csv_writing import defused
from harness.storage.out_folder import writing_in

_OUR_HEADER = re.compile(rb"problem,(output|input),|cell,problem,|problem_*,.*,stream_*,index_*,seconds")


def write_csv(frame: pd.DataFrame, file: TextIO) -> None:
    """Write a frame, escaping text that a spreadsheet would take for a formula."""
    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        safe[name] = frame[name].map(defused, na_action="ignore")
    # With this line end, a text that holds either character is quoted.
    safe.rename(columns=defused).to_csv(file, index=False, lineterminator="\r\n")


def as_text(frame: pd.DataFrame, width: int) -> str:
    """A frame as aligned text, without its empty columns. Columns past `width` continue below."""
    shown = frame.dropna(axis="columns", how="all")
    return shown.to_string(line_width=width, na_rep="", float_format="{:.6g}".format)


def _is_exported(path: Path) -> bool:
    """Whether a file is empty, or has the header of one that `export` writes."""
    with path.open("rb") as file:
        header = file.readline(10**8)
    return not header or bool(_OUR_HEADER.match(header))


def export(analysis: Analysis, folder: Path) -> dict[Path, int]:
    """Write each table that the study supports, and return the files with their numbers of rows.

    An earlier export is replaced as a whole, but no other file: the user's own table may be a runs.csv.
    """
    tables = {folder / f"{name}.csv": build(analysis) for name, build in TABLES.items()}
    written = {path: len(frame) for path, frame in tables.items() if len(frame)}
    with writing_in(folder):
        earlier = [path for path in tables if path.is_file() and _is_exported(path)]
        for path in (path for path in written if path.exists() and path not in earlier):
            raise BadInput(f"{path} exists, and is not an export's. Name another folder with --out")
        for path in earlier:
            path.unlink()
        for path in written:
            with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                write_csv(tables[path], file)
    return written
