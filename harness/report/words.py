"""Numbers and lists as text for the report. NaN is left blank."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from harness.analysis.statistics import NEGLIGIBLE
from solvers.statistics.output_distribution import POINTS

BAND = "the middle 80% of the seeds"


def only_if(condition: object, text: str) -> str:
    """An optional part of a sentence: the text if the condition holds, and otherwise nothing."""
    return text if condition else ""


def _exponent(text: str) -> str:
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def number(value: float, digits: int = 4) -> str:
    """A value to some significant digits, with thousands written in full below ten million."""
    if math.isnan(value):
        return ""
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return _exponent(f"{value:.{digits}g}")


def rounded_to(value: float, uncertainty: float, std: float = 0.0) -> str:
    """A value rounded to the second digit of its uncertainty, and no finer than a millionth of `std`."""
    step = np.nanmax([uncertainty, 1e-5 * std, 1e-11 * abs(value)])
    if not (uncertainty > 0 or std > 0):
        return number(value, 6)
    decimals = 1 - math.floor(math.log10(step))
    if not (rounded := round(float(value), decimals)):
        return "0"
    size = math.floor(math.log10(abs(rounded)))
    return (
        f"{rounded:,.{max(decimals, 0)}f}" if -5 < size < 7 else _exponent(f"{rounded:.{size + decimals}e}")
    )


def percent(share: float) -> str:
    """A share as a percentage with two digits. Infinity is a failed cell."""
    share = float(share)
    if math.isinf(share):
        return "failed"
    if math.isnan(share) or share < NEGLIGIBLE:
        return "0%" if share < NEGLIGIBLE else ""
    return (f"{100 * share:#.2g}".rstrip(".") if 1e-6 <= share < 0.99 else number(100 * share, 2)) + "%"


def missed_share(share: float) -> str:
    """A share of the variance as a percentage, without digits once it is negligible."""
    return "under 0.001%" if share < 1e-5 else percent(share)


def chance(share: float, resolution: float = 25 / POINTS) -> str:
    """A sampled probability as a percentage, or a bound if it is within `resolution` of 0 or 1."""
    if min(share, 1 - share) < resolution:
        least = float(f"{100 * resolution:.1g}")
        return f"under {least:g}%" if share < 0.5 else f"over {100 - least:g}%"
    return percent(share) if share < 0.99 else f"{share:.2%}"


def chance_within(share: float, low: float, high: float) -> str:
    """A probability with its interval. One that is too small to count is given by its interval alone."""
    value, least, most = map(chance, (share, low, high))
    if math.isnan(low) or least == most:
        return value
    if value.startswith("under"):
        return f"up to {most}"
    return f"at least {least}" if value.startswith("over") else f"{value} (95% interval {least} to {most})"


def objective(weight: float) -> str:
    """The robust objective μ + λσ, written with its weight."""
    sign, size = "−" if weight < 0 else "+", "" if abs(weight) == 1 else f"{abs(weight):g}"
    return f"μ {sign} {size}σ"


def whole_percent(share: float) -> str:
    """A share as a whole percentage, which is 100% or 0% only if it is exactly so."""
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return "" if math.isnan(share) else f"{share:.0%}"


def whole(value: float) -> str:
    """A count. Infinity is a tolerance that is never reached."""
    return "" if math.isnan(value) else "never" if math.isinf(value) else f"{value:,.0f}"


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{number(seconds / size, 2)} {unit}"
    return "" if math.isnan(seconds) else f"{number(1000 * seconds, 2)} ms" if seconds >= 1e-4 else "<0.1 ms"


def column(values: Iterable[float], form: Callable[[float], str]) -> list[str]:
    return [form(float(value)) for value in values]


def with_interval(frame: pd.DataFrame, name: str, form: Callable[[float], str]) -> list[str]:
    """Each value with its interval, from the columns NAME, NAME_low and NAME_high."""
    parts = (column(frame[name + end], form) for end in ("", "_low", "_high"))
    return [
        f"{value} ({low} to {high})" if low != high else value
        for value, low, high in zip(*parts, strict=True)
    ]


def evenly_picked(total: int, most: int) -> list[int]:
    """The indices of at most `most` of `total` rows, evenly spaced from the first to the last."""
    return list(np.unique(np.linspace(0, total - 1, most).round().astype(int)))


def cut_short(text: str, length: int, mark: str = "…") -> str:
    return text[:length] + mark if len(text) > length else text


def listed(words: Sequence[str]) -> str:
    """The words as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
