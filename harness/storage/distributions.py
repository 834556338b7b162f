"""The distributions of the Python interface as plain data, from which the same come back bit for bit.

A study file's keys cannot serve: `low` and `high` do not give back `loc` and `scale` to the last digit.
"""

from typing import Any

import numpy as np
from scipy import stats

from problems.inputs.truncation import Truncated

_NEWER_KINDS = {"Normal": ("mu", "sigma"), "Uniform": ("a", "b"), "Logistic": ()}


def described(distribution: Any) -> dict[str, Any]:
    """Raises `ValueError` for one that only its own code defines."""
    if isinstance(distribution, np.ndarray):
        return {"samples": distribution.tolist()}
    if type(distribution) is Truncated:
        return described(distribution.parent) | {"between": [distribution.low, distribution.high]}
    kind: Any = getattr(distribution, "dist", distribution)
    name = getattr(kind, "name", "")
    if kind is not distribution and type(kind) is type(vars(stats).get(name)):
        keys = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(keys, distribution.args, strict=False)) | distribution.kwds
        return {"scipy": name, "parameters": {key: float(value) for key, value in given.items()}}
    for name, attributes in _NEWER_KINDS.items():
        if isinstance(distribution, getattr(stats, name, ())):
            return {
                "scipy": name,
                "parameters": {key: float(getattr(distribution, key)) for key in attributes},
            }
    raise ValueError(
        f"a {type(kind).__name__} cannot be written as data. Use one of the named "
        "distributions of scipy.stats, such as stats.truncnorm, or give the input by samples"
    )


def rebuilt(description: dict[str, Any]) -> Any:
    if "samples" in description:
        return np.array(description["samples"], float)
    name = description["scipy"]
    kind = getattr(stats, name, None)
    if kind is None or not (isinstance(kind, stats.rv_continuous) or name in _NEWER_KINDS):
        raise ValueError(f"this version of scipy has no distribution {name!r}")
    distribution = kind(**description["parameters"])
    return Truncated(distribution, *description["between"]) if "between" in description else distribution
