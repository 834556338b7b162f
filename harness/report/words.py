"""Numbers as a reader wants them. What is undefined is left blank."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from harness.analysis.statistics import NEGLIGIBLE
from solvers.statistics.output_distribution import POINTS

BAND = "the middle 80% of the seeds"


def _exponent(text: str) -> str:
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return ""
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return _exponent(f"{value:.{digits}g}")


def resolved(value: float, uncertainty: float, std: float = 0.0) -> str:
    """To the second digit of the uncertainty, and no finer than a millionth of the output's std."""
    doubt = np.nanmax([uncertainty, 1e-5 * std, 1e-11 * abs(value)])
    if not (uncertainty > 0 or std > 0):
        return number(value, 6)
    places = 1 - math.floor(math.log10(doubt))
    if not (rounded := round(float(value), places)):
        return "0"
    size = math.floor(math.log10(abs(rounded)))
    return f"{rounded:,.{max(places, 0)}f}" if -5 < size < 7 else _exponent(f"{rounded:.{size + places}e}")


def percent(share: float) -> str:
    share = float(share)
    if math.isinf(share):
        return "failed"
    if math.isnan(share) or share < NEGLIGIBLE:
        return "0%" * (share < NEGLIGIBLE)
    return (f"{100 * share:#.2g}".rstrip(".") if 1e-6 <= share < 0.99 else number(100 * share, 2)) + "%"


def missed_share(share: float) -> str:
    """Of the variance. Its digits say nothing once it is tiny."""
    return "under 0.001%" if share < 1e-5 else percent(share)


def chance(share: float, resolution: float = 25 / POINTS) -> str:
    """A probability from a sample, which cannot resolve those that are nearer to 0 or 1."""
    if min(share, 1 - share) < resolution:
        least = float(f"{100 * resolution:.1g}")
        return f"under {least:g}%" if share < 0.5 else f"over {100 - least:g}%"
    return percent(share) if share < 0.99 else f"{share:.2%}"


def objective(weight: float) -> str:
    return f"μ {'−' if weight < 0 else '+'} {f'{abs(weight):g}' * (abs(weight) != 1)}σ"


def whole_percent(share: float) -> str:
    """Never 100% unless it is all, nor 0% unless it is none."""
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return "" if math.isnan(share) else f"{share:.0%}"


def whole(value: float) -> str:
    return "" if math.isnan(value) else "never" if math.isinf(value) else f"{value:,.0f}"


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{number(seconds / size, 2)} {unit}"
    return "" if math.isnan(seconds) else f"{number(1000 * seconds, 2)} ms" if seconds >= 1e-4 else "<0.1 ms"


def column(values: Iterable[float], form: Callable[[float], str]) -> list[str]:
    return [form(float(value)) for value in values]


def with_interval(table: pd.DataFrame, name: str, form: Callable[[float], str]) -> list[str]:
    """From the columns NAME, NAME_low and NAME_high."""
    parts = (column(table[name + end], form) for end in ("", "_low", "_high"))
    return [
        f"{value} ({low} to {high})" if low != high else value
        for value, low, high in zip(*parts, strict=True)
    ]


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
