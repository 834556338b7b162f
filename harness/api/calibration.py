"""`calibrate`: Bayesian inference of the inputs from measured outputs, on a surrogate."""

import warnings
from collections.abc import Callable, Mapping
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from harness.analysis.posterior import PosteriorSummary
from harness.analysis.posterior_findings import findings, is_hopeless
from harness.api.surrogates import load_surrogates
from harness.errors import BadInput
from harness.user_data.measurement_table import read_measurements
from harness.user_data.measurements import measured_outputs
from harness.user_data.noise_levels import named_levels
from solvers.arrays import Array
from solvers.fields.result import AnyResult
from solvers.inputs.space import InputSpace
from solvers.inverse.proposals import squared_norm
from solvers.inverse.sampling import CHAINS, sample
from solvers.inverse.surrogate_error import UnknownSurrogateError
from solvers.inverse.tuning import tuned_likelihood
from solvers.result import BaseResult

ESS, MAX_STEPS = 1000, 20_000
_STEPS_IF_HOPELESS = 1000
MAX_INPUTS, MAX_KEPT_VALUES = 200, 10**8


class Posterior(PosteriorSummary):
    """The result of `calibrate`: samples of the inputs' posterior, their statistics, and warnings."""

    def write(self, folder: str | PathLike[str], figure_files: bool = True) -> Path:
        """Write the samples, the record and a page of plots, and return the page."""
        from harness.report.calibration import write_posterior

        return write_posterior(self, Path(folder), figure_files)

    def __repr__(self) -> str:
        return f"Posterior(inputs={len(self.names)}, samples={len(self.samples)}, converged={self.converged})"

    def __str__(self) -> str:
        table = self.table.to_string(float_format="{:.6g}".format)
        return "\n".join([table, *(finding.text for finding in self.findings)])


def _surrogates(given: Any) -> dict[str, AnyResult]:
    """The surrogates by output name, checked to share their inputs."""
    if isinstance(given, str | PathLike):
        return load_surrogates(given)
    results = dict(given) if isinstance(given, Mapping) else {"y": given}
    if not results or not all(isinstance(one, BaseResult) for one in results.values()):
        raise BadInput(
            "the surrogate must be a AnyResult, a dict of them by output, or a path to stored ones"
        )
    if not all(one.expansion for one in results.values()):
        raise BadInput("Monte Carlo builds no surrogate to calibrate on. Use another solver")
    first, *others = {id(one.space): one.space for one in results.values()}.values()
    probes = np.random.default_rng(0).standard_normal((3, first.dimension))

    def mapped(space: InputSpace) -> Array:
        return space.to_physical(space.from_scores(probes))

    for other in others:
        if other.names != first.names or not np.allclose(mapped(first), mapped(other), rtol=1e-12, atol=0):
            raise BadInput("all surrogates must have the same inputs and distributions, in the same order")
    return results


def _check_settings(dimension: int, seed: int, ess: int, max_steps: int) -> None:
    if dimension > MAX_INPUTS:
        raise BadInput(f"there are {dimension:,} inputs, and calibration takes at most {MAX_INPUTS}")
    most_steps = MAX_KEPT_VALUES // CHAINS // max(dimension, 6)
    ranges = {"seed": (seed, 0, 2**63), "ess": (ess, 100, 10**6), "max_steps": (max_steps, 20, most_steps)}
    for name, (value, least, most) in ranges.items():
        if not (isinstance(value, Integral) and least <= value <= most):
            raise BadInput(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def infer(
    results: Mapping[str, AnyResult],
    table: Path | None,
    measurements: Any,
    noise: Any,
    seed: int = 0,
    ess: int = ESS,
    max_steps: int = MAX_STEPS,
    surrogate_error: bool = True,
    progress: Callable[[str], None] = lambda _: None,
) -> Posterior:
    """The steps of `calibrate`, for the command too: it reports progress, and raises no warnings.

    The measurements may come from `table`, from `measurements`, or from both.
    """
    space = next(iter(results.values())).space
    for d in space.levels:
        raise BadInput(
            f"calibration infers continuous inputs, and {space.names[d]} is discrete. Make it a constant"
        )
    _check_settings(space.dimension, seed, ess, max_steps)
    notes: list[str] = []
    if table:
        read = read_measurements(table, results)
        if twice := read.values.keys() & measurements.keys():
            raise BadInput(f"{min(twice)} is given both in {table} and by --measured")
        measurements, notes = read.values | measurements, read.notes
        noise = read.noise | named_levels(noise, results)
    random = np.random.default_rng(seed)
    # A proposal far in a tail may overflow, and is then rejected. Threads only slow such small matrices.
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        outputs = measured_outputs(results, measurements, noise)
        try:
            likelihood, modes = tuned_likelihood(outputs, surrogate_error, random)
        except UnknownSurrogateError as error:
            advice = "Fit it by another solver, or take it as exact with --no-surrogate-error"
            raise BadInput(f"{error}. {advice}") from None
        least = float(squared_norm(modes.values).min())
        if is_hopeless(likelihood, least):
            max_steps = min(max_steps, _STEPS_IF_HOPELESS)
        chains = sample(likelihood.residuals, modes, likelihood.physical, random, ess, max_steps, progress)
        found = findings(likelihood, chains, ess, least)
    return Posterior(
        dict(results), likelihood, chains, chains.converged(ess), found, notes, seed, surrogate_error
    )


def calibrate(
    surrogate: AnyResult | Mapping[str, AnyResult] | str | PathLike[str],
    measurements: Any,
    noise: Any = None,
    *,
    seed: int = 0,
    ess: int = ESS,
    max_steps: int = MAX_STEPS,
    surrogate_error: bool = True,
) -> Posterior:
    """Infer the inputs from measured outputs, with their distributions as the prior.

    Args:
        surrogate: A `Result`, a dict of them by output, or the path of a results folder or a saved file.
        measurements: A dict from outputs to a value or its repeats, or the path of a table. A field's values
            are C or repeats × C, with NaN where it was not measured.
        noise: The standard deviation of one measurement: a number, a text such as "2%", an array, or a dict
            of those by output.
        seed: The seed of the Markov chains.
        ess: The chains run until they agree and each input has this many effective samples.
        max_steps: The most steps of each chain.
        surrogate_error: Whether to allow for the surrogate's own error. Otherwise it is taken as exact.

    Returns:
        The posterior. Each of its `findings` is also raised as a warning.

    Raises:
        BadInput: The measurements, the noise or a setting do not fit the surrogates.
    """
    table = Path(measurements) if isinstance(measurements, str | PathLike) else None
    given = {} if table else measurements
    posterior = infer(_surrogates(surrogate), table, given, noise, seed, ess, max_steps, surrogate_error)
    for text in [*posterior.notes, *(finding.text for finding in posterior.findings)]:
        warnings.warn(text, stacklevel=2)
    return posterior
