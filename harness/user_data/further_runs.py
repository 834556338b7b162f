"""The runs that would show what a table cannot, as a CSV to fill in."""

from itertools import count
from pathlib import Path

from harness.storage.csv_writing import csv_rows, header_line
from harness.storage.records import Records
from harness.storage.store import write_whole
from solvers.inputs.space import InputSpace


def write_further_runs(records: Records, space: InputSpace, folder: Path) -> Path | None:
    """For the folder's current table, if any fit asks for them. A file that may hold results is kept."""
    cells = (records.results[cell.key] for cell in records.history[-1].plan.cells())
    asking = [output for cell in cells for output in cell.outputs if output.further_runs is not None]
    if not asking or (points := asking[0].further_runs) is None:
        return None
    content = (header_line(space.names) + csv_rows(space.decoded(points))).encode()
    paths = (folder / f"further_runs{f'_{number}' if number > 1 else ''}.csv" for number in count(1))
    path = next(path for path in paths if not path.exists() or path.read_bytes() == content)
    write_whole(path, memoryview(content))
    return path
