"""`pce predict`. `columns` gives the numbers, `writing` their text, and `cautions` the caveats."""

import sys
from pathlib import Path

from harness.cli.prediction.cautions import cautions
from harness.cli.prediction.columns import Predictions
from harness.cli.prediction.writing import as_csv, as_json, write_file
from harness.errors import BadInput
from harness.user_data.run_table import points_of
from harness.wording import counted
from problems.tables import read_table
from solvers.fields.result import AnyResult

MAX_NUMBERS = 10**9


def predict_table(
    results: dict[str, AnyResult], path: Path, out: Path | None, level: float, gradient: bool, json: bool
) -> None:
    """Predict every output at the points of the table in `path`, and write them to `out` or standard output.

    Notes go to standard error, so that the predictions can be piped. `level` is that of the intervals.
    """
    space = next(iter(results.values())).space
    table = read_table(path, space.names)
    predictions = Predictions(results, points_of(table, space), level, gradient)
    if len(table) * predictions.width > MAX_NUMBERS:
        raise BadInput(
            f"{len(table):,} rows of {predictions.width:,} columns are over the limit of {MAX_NUMBERS:,} "
            "numbers. Give fewer rows, or choose with --output"
        )
    text = (as_json if json or (out and out.suffix.lower() == ".json") else as_csv)(predictions)
    if out is None:
        sys.stdout.buffer.writelines(text)
        sys.stdout.flush()
    else:
        write_file(text, out)
        print(f"{out}: {counted(len(table), 'row')}", file=sys.stderr)
    for line in cautions(predictions, table):
        print(f"note: {line}", file=sys.stderr)
