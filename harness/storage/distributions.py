"""The distributions of the Python interface as plain data, from which the same come back bit for bit.

A study file's keys cannot serve: `low` and `high` do not give back `loc` and `scale` to the last digit.
"""

from typing import Any

import numpy as np
from scipy import stats

from problems.inputs.distributions import Smoothed
from problems.inputs.truncation import Truncated

_DISTRIBUTION_CLASSES = {"Normal": ("mu", "sigma"), "Uniform": ("a", "b"), "Logistic": ()}
"""The classes of scipy's newer interface that can be stored, with their parameters."""


def _made_from(distribution: Any) -> dict[str, Any] | None:
    """The description of a result of `stats.make_distribution`, if it is of one of scipy's own."""
    classic = getattr(distribution._pdf_formula, "__self__", None)
    if classic is None or classic is not vars(stats).get(getattr(classic, "name", "")):
        return None
    shapes = (classic.shapes or "").replace(",", " ").split()
    return {
        "made_from": classic.name,
        "parameters": {key: float(getattr(distribution, key)) for key in shapes},
    }


def described(distribution: Any) -> dict[str, Any]:
    """A scipy distribution, a truncated one or an array of samples, as data that is fit for JSON.

    Raises:
        ValueError: The distribution is defined by code of its own, and not by a name in scipy.stats.
    """
    if isinstance(distribution, np.ndarray):
        return {"samples": distribution.tolist()}
    if isinstance(distribution, stats.Mixture):
        return {
            "mixture": list(map(described, distribution.components)),
            "weights": distribution.weights.tolist(),
        }
    # scipy's newer distributions show their parts only under private names.
    if (transform := type(distribution).__name__) == "ShiftedScaledDistribution":
        return {
            "shifted": described(distribution._dist),
            "by": [float(distribution.loc), float(distribution.scale)],
        }
    if transform == "TruncatedDistribution":
        return {
            "truncated": described(distribution._dist),
            "to": [float(distribution.lb), float(distribution.ub)],
        }
    if transform == "CustomDistribution" and (made := _made_from(distribution)):
        return made
    if type(distribution) is Truncated:
        return described(distribution.parent) | {"between": [distribution.low, distribution.high]}
    kind: Any = getattr(distribution, "dist", distribution)
    name = getattr(kind, "name", "")
    if kind is not distribution and type(kind) is type(vars(stats).get(name)):
        keys = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(keys, distribution.args, strict=False)) | distribution.kwds
        return {"scipy": name, "parameters": {key: float(value) for key, value in given.items()}}
    for name, attributes in _DISTRIBUTION_CLASSES.items():
        if isinstance(distribution, getattr(stats, name, ())):
            parameters = {key: float(getattr(distribution, key)) for key in attributes}
            return {"scipy": name, "parameters": parameters}
    raise ValueError(
        f"a {type(kind).__name__} cannot be written as data. Use one of the named "
        "distributions of scipy.stats, such as stats.truncnorm, or give the input by samples"
    )


def rebuilt(description: dict[str, Any]) -> Any:
    """The distribution that `described` was given."""
    if "samples" in description:
        return Smoothed(description["samples"])
    if "levels" in description:
        return dict(description["levels"])
    if "mixture" in description:
        return stats.Mixture(list(map(rebuilt, description["mixture"])), weights=description["weights"])
    if "shifted" in description:
        return rebuilt(description["shifted"]) * description["by"][1] + description["by"][0]
    if "truncated" in description:
        return stats.truncate(rebuilt(description["truncated"]), *description["to"])
    name = description.get("made_from") or description["scipy"]
    kind = getattr(stats, name, None)
    if kind is None or not (isinstance(kind, stats.rv_continuous) or name in _DISTRIBUTION_CLASSES):
        raise ValueError(f"this version of scipy has no distribution {name!r}")
    kind = stats.make_distribution(kind) if "made_from" in description else kind
    distribution = kind(**description["parameters"])
    return Truncated(distribution, *description["between"]) if "between" in description else distribution
