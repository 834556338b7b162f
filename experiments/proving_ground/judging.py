"""From the answers and the truths of many cases to a table."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

STATISTICS = "mean", "std", "sobol", "quantiles"
_TRUTH_ERRORS, _RESOLUTION = 2.5, 1e-5
"""A truth is known to so many of its standard errors, and no better than that share of the std."""
_WRONG = 0.05


def judged(record: dict[str, Any]) -> dict[str, Any]:
    """For each statistic: the share that its intervals hold, and its errors and half-widths over the std."""
    truth, answers = record["truth"], record["answers"]
    row = {name: record[name] for name in ("seed", "family", "design")}
    for name in STATISTICS:
        (value, low, high), (exact, error) = np.array(answers[name]), np.array(truth[name])
        unit = 1 if name == "sobol" else truth["std"][0]
        slack = _TRUTH_ERRORS * error + _RESOLUTION * unit
        row[name] = float(np.mean((low - slack <= exact) & (exact <= high + slack)))
        row[f"{name} error"], row[f"{name} width"] = np.ravel(
            [abs(value - exact), (high - low) / 2] / np.float64(unit)
        ).reshape(2, -1)
    row["good"] = answers["verdict"] == "good"
    row["wrong"] = row["good"] and any(
        row[f"{name} error"][0] > _WRONG and not row[name] for name in STATISTICS[:2]
    )
    return row | {"ratio": answers["error"] / record.get("matern", math.nan), "seconds": answers["seconds"]}


def _line(title: str, rows: pd.DataFrame) -> str:
    def widths(name: str) -> str:
        half, error = (np.concatenate(rows[f"{name} {part}"].tolist()) for part in ("width", "error"))
        return f"{np.median(half) / np.median(error):.1f}, {np.median(half / (error + 1e-300)):.1f}"

    ratios = rows["ratio"].dropna()
    cells = [
        title,
        len(rows),
        rows["good"].sum(),
        rows["wrong"].sum(),
        *(f"{100 * rows[name].mean():.0f}" for name in STATISTICS),
        *map(widths, ("mean", "std")),
        f"{np.exp(np.log(ratios).mean()):.2f}" if len(ratios) else "",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def table(rows: pd.DataFrame) -> Iterator[str]:
    """Markdown: widths are the median half-width over the median error, then the median of each fit's own."""
    yield (
        "| Family | Cases | Good | Wrongly | Mean | Std | Sobol | Quantiles "
        "| Width, mean | Width, std | Error / Matérn's |"
    )
    yield "|---" * 11 + "|"
    yield from (_line(str(family), own) for family, own in rows.groupby("family"))
    yield _line("all", rows)
