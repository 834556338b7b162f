"""What a case's expansions show: Sobol indices, the selected terms, and the output's distribution."""

from collections import defaultdict
from itertools import islice, repeat

import numpy as np
import pandas as pd

from harness.analysis.case import Case
from harness.analysis.statistics import quantile
from harness.errors import BadInput
from harness.storage.records import OutputResult
from harness.storage.results import group_indices
from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import Term

MOST_SEEDS = 100
"""The most seeds whose terms are gathered."""
PERCENTILES = (1, 5, 50, 95, 99)
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def expansions(case: Case, setting: str, most: int = MOST_SEEDS) -> list[Expansion]:
    """A setting's expansions on its first seeds."""
    return [fit.expansion for fit in islice(case.fits[setting].values(), most) if fit.expansion]


def varies(case: Case) -> bool:
    """Whether there is an expansion with more than the constant."""
    return bool(case.best_fit and case.medians("std")[case.best_fit] > 0)


def varying_fit(case: Case) -> str:
    """The best fit's title, for a plot that needs an expansion with more than the constant."""
    if case.best_fit is None or not varies(case):
        raise BadInput(f"{case.title} has no expansion that varies")
    return case.best_fit


def indices_by_seed(case: Case, setting: str, kind: str) -> Array:
    """The `sobol_first` or `sobol_total` indices of a setting, as inputs × seeds."""
    return np.array([getattr(fit, kind) for fit in case.fits[setting].values()]).T


def term_name(term: Term, inputs: list[str]) -> str:
    """A term as a product of inputs with their degrees, such as "a² × b"."""
    factors = (inputs[d] + (str(power).translate(_SUPERSCRIPTS) if power > 1 else "") for d, power in term)
    return " × ".join(factors) or "1"


def sobol_indices(case: Case, setting: str | None = None) -> pd.DataFrame:
    """A row per input, the most important first: the median, 10% and 90% quantiles across seeds."""
    setting = case.known_setting(setting)
    frame = pd.DataFrame({"setting": setting, "input": case.inputs})
    for kind in ("sobol_first", "sobol_total"):
        indices = indices_by_seed(case, setting, kind)
        for suffix, probability in (("", 0.5), ("_q10", 0.1), ("_q90", 0.9)):
            frame[kind + suffix] = quantile(indices, probability)
        frame[f"{kind}_reference"] = getattr(case.reference, kind, None) or np.nan
    # Two inputs that nearly determine each other have small total indices, however much they matter.
    weights = frame[["sobol_first", "sobol_total"]].max(axis=1)
    return frame.loc[weights.sort_values(ascending=False, kind="stable").index].dropna(subset="sobol_total")


def group_table(case: Case) -> pd.DataFrame:
    """A row per group of inputs, with its indices and their intervals, from the best fit's typical seed."""
    if not ((groups := case.problem.entry.groups) and varies(case)):
        return pd.DataFrame()
    found = group_indices(case.result(setting := case.known_setting(None)), groups)
    rows = (
        {"setting": setting, "group": name, "inputs": ", ".join(groups[name]), **one}
        for name, one in found.items()
    )
    return pd.DataFrame(rows).sort_values("total", ascending=False, kind="stable")


def term_sizes(fit: OutputResult) -> Array:
    """The size of each term: |coefficient|, or for a field its root mean square over the components."""
    assert fit.expansion
    if fit.field is None:
        return np.abs(fit.expansion.coefficients[:, 0])
    modes = fit.field.modes
    in_few_columns = fit.expansion.coefficients @ np.transpose(np.linalg.qr(modes.T, mode="r"))
    sizes: Array = np.hypot.reduce(in_few_columns, axis=1, initial=0) / np.sqrt(modes.shape[1])
    return sizes


def terms_per_input(case: Case, setting: str) -> Array:
    """The number of terms that each input appears in, as inputs × seeds."""
    bases = [one.basis for one in expansions(case, setting)]
    counts = [np.bincount(basis.inputs[basis.powers > 0], minlength=basis.dimension) for basis in bases]
    return np.array(counts, float).T


def spectrum(case: Case, setting: str) -> tuple[list[Term], Array]:
    """The non-constant terms that any seed selected, by degree, and their sizes as terms × seeds."""
    found = list(islice(case.fits[setting].values(), MOST_SEEDS))
    sizes: dict[Term, Array] = defaultdict(lambda: np.zeros(len(found)))
    for seed, (fit, one) in enumerate(zip(found, expansions(case, setting), strict=True)):
        for term, size in zip(one.basis, term_sizes(fit).tolist(), strict=True):
            sizes[term][seed] = size
    terms = sorted(filter(None, sizes), key=lambda term: (sum(power for _, power in term), term))
    return terms, np.array([sizes[term] for term in terms]).reshape(len(terms), len(found))


def coefficients(case: Case) -> pd.DataFrame:
    """The terms of the best fit's typical seed, in the polynomials that are orthonormal for the inputs."""
    if not (setting := case.best_fit):
        return pd.DataFrame()
    seed = case.typical_seed(setting)
    fit = case.fits[setting][seed].expansion
    assert fit
    frame = pd.DataFrame(
        {
            "setting": setting,
            "seed": seed,
            "term": [term_name(term, case.inputs) for term in fit.basis],
            "degree": fit.basis.degrees,
        }
    )
    if case.axis:
        frame = frame.assign(rms_coefficient=term_sizes(case.fits[setting][seed]))[frame["degree"] > 0]
        squares = (frame["rms_coefficient"] / frame["rms_coefficient"].max()) ** 2
        frame = frame.assign(variance_share=squares / squares.sum())
    else:
        frame = frame.assign(coefficient=fit.coefficients[:, 0], variance_share=fit.variance_shares[:, 0])
    # The terms of correlated inputs are not orthogonal, so none has a share of its own.
    return frame.drop(columns="variance_share") if case.dependent else frame


def distribution(case: Case) -> pd.DataFrame:
    """A row per statistic of the best fit's typical seed, with its 95% interval."""
    if not case.best_fit or case.axis:
        return pd.DataFrame()
    result, goal = case.scalar_result(), case.goal
    nan, shares = np.nan, np.divide(PERCENTILES, 100)
    rows: list[tuple[object, ...]] = [
        ("mean", nan, result.mean, *result.interval("mean")),
        ("std", nan, result.std, *result.interval("std")),
        ("skewness", nan, result.skewness, *result.interval("skewness")),
        ("kurtosis", nan, result.kurtosis, *result.interval("kurtosis")),
        *zip(repeat("quantile"), shares, result.quantile(shares), *result.interval("quantile", at=shares)),
        ("robust_objective", goal.weight, result.robust_objective(goal.weight), nan, nan),
        *zip(
            repeat("exceedance"),
            at := case.thresholds,
            result.exceedance(at),
            *result.interval("exceedance", at=at),
        ),
    ]
    frame = pd.DataFrame(rows, columns=["statistic", "at", "value", "low", "high"])
    frame.insert(0, "seed", case.typical_seed(case.best_fit))
    frame.insert(0, "setting", case.best_fit)
    return frame
