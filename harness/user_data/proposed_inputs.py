"""Distributions for a table's inputs, proposed from its columns where the user has declared none."""

import math
import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from scipy import special, stats

from harness.errors import BadInput
from harness.user_data.run_table import drawn_rows, is_label
from problems.tables import Table
from problems.tables.names import listed, without_unit
from solvers.arrays import Array
from solvers.inputs.discrete import FEW_VALUES, MOST_WORDS, has_few_values

_REFUTED = 0.01
"""A distribution is proposed unless the Cramér-von Mises test gives it a lower p-value."""
_FALSE_CORRELATION, _LEAST_CORRELATION = 1e-3, 0.2
_MOST_LISTED_SAMPLES = 2000


def _rounded(value: float, spread: float, direction: Any = round) -> float:
    """To three digits of the spread."""
    digits = 2 - math.floor(math.log10(spread))
    return round(float(direction(value * 10.0**digits) / 10.0**digits), digits)


def _continuous(x: Array) -> dict[str, Any] | None:
    """The likeliest of three usual distributions, unless the values refute them all."""
    mean, std, gap = float(x.mean()), float(x.std(ddof=1)), float(np.ptp(x)) / (len(x) - 1)
    low, high = float(x.min()) - gap / 2, float(x.max()) + gap / 2
    low = max(low, 0.0) if x.min() >= 0 else low
    ends = {"low": _rounded(low, high - low, math.floor), "high": _rounded(high, high - low, math.ceil)}
    # A lognormal one must be clearly likelier, since a narrow one is all but normal.
    choices = [
        (stats.uniform(low, high - low), {"distribution": "uniform", **ends}, 0),
        (
            stats.norm(mean, std),
            {"distribution": "normal", "mean": _rounded(mean, std), "std": _rounded(std, std)},
            0,
        ),
    ]
    if x.min() > 0:
        mu, sigma = float(np.log(x).mean()), float(np.log(x).std(ddof=1))
        section = {"distribution": "lognormal", "mu": _rounded(mu, sigma), "sigma": _rounded(sigma, sigma)}
        choices.append((stats.lognorm(sigma, scale=math.exp(mu)), section, 1))
    fitting = [one for one in choices if stats.cramervonmises(x, one[0].cdf).pvalue > _REFUTED]
    return max(fitting, key=lambda one: one[0].logpdf(x).sum() - one[2])[1] if fitting else None


def _discrete(values: Any) -> Any:
    levels, counts = np.unique(values, return_counts=True)
    is_whole = levels.dtype.kind == "f" and (levels == levels.round()).all() and np.abs(levels).max() < 2**53
    listed_values = (levels.astype(int) if is_whole else levels).tolist()
    if len(levels) == 1:
        return listed_values[0]
    weights = {"weights": counts.tolist()} if np.ptp(counts) else {}
    return {"distribution": "discrete", "values": listed_values, **weights}


def _proposal(table: Table, at: int) -> Any:
    """An input's section, or a constant, or None for a column that can be no input."""
    rows = drawn_rows(table)
    if at in table.faults:
        words = table.words.get(at, np.array([], str))
        # One stray word in a column of numbers is a mistake, which the table names.
        if (
            not len(words)
            or np.strings.isdigit(np.strings.slice(np.strings.lstrip(words, "+-."), 1)).mean() > 0.8
        ):
            table.column(table.names[at])
        words = words[rows & (words != "")]
        return _discrete(words) if 0 < len(set(words)) <= min(MOST_WORDS, len(words) / 2) else None
    x = table.values[rows, at]
    if len(x := x[np.isfinite(x)]) < 3:
        return None
    count = len(np.unique(x))
    if count == 1 or (has_few_values(x) and count <= min(FEW_VALUES, len(x) / 2)):
        return _discrete(x)
    thinned = (
        np.quantile(x, (np.arange(_MOST_LISTED_SAMPLES) + 0.5) / _MOST_LISTED_SAMPLES)
        if len(x) > _MOST_LISTED_SAMPLES
        else np.sort(x)
    )
    return _continuous(x) or {"distribution": "samples", "values": thinned.tolist(), "smooth": True}


def _correlations(table: Table, columns: dict[str, int]) -> dict[tuple[str, str], float]:
    x = table.values[drawn_rows(table)][:, list(columns.values())]
    x = x[np.isfinite(x).all(axis=1)]
    if len(columns) < 2 or len(x) < 10:
        return {}
    ranks = np.corrcoef(stats.rankdata(x, axis=0).T)
    limit = math.tanh(-special.ndtri(_FALSE_CORRELATION / len(columns) ** 2) * 1.03 / math.sqrt(len(x) - 3))
    found = {
        (i, j): ranks[i, j]
        for i, j in combinations(range(len(columns)), 2)
        if abs(ranks[i, j]) > max(limit, _LEAST_CORRELATION)
    }
    # Weaker pairs of the same inputs are given too, or the matrix might not be definite.
    linked, names = sorted({d for pair in found for d in pair}), list(columns)
    return {(names[i], names[j]): round(float(ranks[i, j]), 3) for i, j in combinations(linked, 2)}


def _line(keys: Sequence[str], value: Any) -> str:
    if isinstance(value, dict):
        value, pairs = tomlkit.inline_table(), value
        value.update(pairs)
    return f"{tomlkit.key(list(keys)).as_string()} = {tomlkit.item(value).as_string()}"


def proposed_inputs(table: Table, outputs: Sequence[str]) -> list[str]:
    """The lines of a file of inputs. Without `outputs`, the last column of numbers is the output."""
    columns = [at for at, name in enumerate(table.names) if name and not is_label(table, at)]
    taken = {table.position(name) for name in outputs} or {
        *[at for at in columns if at not in table.faults][-1:]
    }
    lines, continuous = [], dict[str, int]()
    for at in (at for at in columns if at not in taken):
        if (section := _proposal(table, at)) is not None:
            name = without_unit(table.names[at])
            if isinstance(section, dict) and name != table.names[at]:
                section["unit"] = table.names[at].removeprefix(name).strip()[1:-1]
            continuous |= (
                {name: at} if isinstance(section, dict) and section["distribution"] != "discrete" else {}
            )
            lines.append(_line(["inputs", name], section))
    if not any("distribution" in line for line in lines):
        raise BadInput(
            f"{table.path} has no column that varies beside {listed([table.names[at] for at in taken])}"
        )
    pairs = _correlations(table, continuous)
    return lines + [_line(["correlation", "spearman", *pair], value) for pair, value in pairs.items()]


def write_proposal(lines: Sequence[str], table: Path, path: Path) -> None:
    """Write a new file of inputs, whole or not at all."""
    heading = (
        f"# Proposed from the columns of {table.name!r}. The statistics are only as true as these "
        "distributions.\n"
        "# Edit them, delete the line of any column that is an output, and give the same command again.\n"
    )
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(heading + "\n".join(lines) + "\n", "utf-8")
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}. Name another folder with --out") from None
