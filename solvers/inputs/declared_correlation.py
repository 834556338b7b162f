"""Correlations as users write them: by pairs, nested by name, or as a matrix."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

KINDS = ("pearson", "spearman", "copula")
SENSITIVITY_NOTE = (
    "The inputs are correlated, so the sensitivity indices are Kucherenko's: first-order is the share of "
    "the variance that an input explains, through its correlations too, and total is the share that is left "
    "when all the other inputs are known, which can be the smaller."
)
# What a computed matrix may be off by, in its symmetry and its diagonal.
_ROUNDING = 1e-9


class Pair(NamedTuple):
    """The correlation of two inputs, as declared. `kind` is one of `KINDS`."""

    first: str
    second: str
    value: float
    kind: str = KINDS[0]

    def __str__(self) -> str:
        return f"{self.first} and {self.second}: {self.value:g} ({self.kind})"


def _from_matrix(matrix: Any, names: Sequence[str]) -> Iterator[tuple[str, str, Any]]:
    """The two names and the value of each entry but those where a pair is 0 both ways round."""
    rows = np.array(matrix, dtype=object)
    if rows.shape != (len(names), len(names)):
        raise ValueError(
            f"give it by name, as in correlation.a.b = 0.8 or {{('a', 'b'): 0.8}}, or as a {len(names)} × "
            f"{len(names)} matrix in the order of the inputs"
        )
    for i, j in np.argwhere((rows != 0) | (rows.T != 0) | np.eye(len(names), dtype=bool)).tolist():
        yield names[i], names[j], rows[i, j]


def _entries(given: Any, names: Sequence[str], kind: str) -> Iterator[tuple[Any, Any, Any, str]]:
    """The two names, the value and the kind of each correlation, not yet checked."""
    if hasattr(given, "columns"):
        unlabelled = list(given.columns) == list(range(len(names)))
        given = given.to_numpy() if unlabelled else given.to_dict()
    if not isinstance(given, Mapping):
        yield from ((*entry, kind) for entry in _from_matrix(given, names))
        return
    for key, value in given.items():
        if isinstance(key, tuple) and len(key) == 2:
            yield key[0], key[1], value, kind
        elif str(key).lower() in KINDS and key not in names:
            yield from _entries(value, names, key.lower())
        elif isinstance(value, Mapping):
            yield from ((key, other, number, kind) for other, number in value.items())
        else:
            raise ValueError(
                f"{key} = {value!r} does not name two inputs. Write correlation.a.b = 0.8, or in Python "
                "{('a', 'b'): 0.8}; for a rank correlation, correlation.spearman.a.b = 0.8"
            )


def pairs(correlation: Any, names: Sequence[str]) -> list[Pair]:
    """The correlated pairs, checked, each once and in the order of the inputs.

    Args:
        correlation: None, `{("a", "b"): 0.8}`, `{"a": {"b": 0.8}}`, a D × D matrix or a data frame. These are
            Pearson's correlations, unless they stand under another of `KINDS`, as in `{"spearman": ...}`.
        names: The inputs' names.

    Raises:
        ValueError: If a name is unknown, a value is not a correlation, or a pair has two different values.
    """
    place = {name: d for d, name in enumerate(names)}
    found: dict[tuple[int, int], Pair] = {}
    for first, second, value, kind in _entries({} if correlation is None else correlation, names, KINDS[0]):
        for name in (first, second):
            if name not in place:
                close = get_close_matches(str(name), [*map(str, names), *KINDS], 1)
                hint = f". Did you mean {close[0]!r}?" if close else f": {listed(names)}"
                raise ValueError(f"{name!r} is not one of the inputs{hint}")
        if not isinstance(value, Real) or isinstance(value, bool):
            raise ValueError(f"that of {first} and {second} must be a number, not {value!r}")
        i, j = sorted((place[first], place[second]))
        pair = Pair(names[i], names[j], float(value), kind)
        if i == j:
            if not abs(pair.value - 1) <= _ROUNDING:
                raise ValueError(f"that of {first} with itself is 1, not {value:g}. Is this a covariance?")
        elif not abs(pair.value) < 1:
            advice = ". Inputs that move as one are one input: let the model compute the other"
            raise ValueError(
                f"that of {first} and {second} must lie strictly between -1 and 1, not {value:g}"
                + (advice if abs(pair.value) == 1 else "")
            )
        elif (old := found.setdefault((i, j), pair)).kind != kind or abs(old.value - pair.value) > _ROUNDING:
            raise ValueError(
                f"that of {first} and {second} is given as both {old.value:g} ({old.kind}) and "
                f"{value:g} ({kind})"
            )
    return [pair for _, pair in sorted(found.items()) if pair.value]


def nested(declared: Sequence[Pair]) -> dict[str, Any]:
    """The pairs as nested dictionaries, as in a study file. `pairs` reads them back."""
    section: dict[str, Any] = {}
    for first, second, value, kind in declared:
        (section if kind == KINDS[0] else section.setdefault(kind, {})).setdefault(first, {})[second] = value
    return section


def listed(names: Sequence[str], most: int = 10) -> str:
    """The first `most` names for a message, and the number of the others."""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
