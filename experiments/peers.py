"""What the speed benchmarks share: the sizes, the data, the clock, and the peers' fits.

Each fit goes from samples to a sparse expansion with its moments and Sobol indices. `make peers`
installs the packages.
"""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from threadpoolctl import threadpool_limits

import harness

Array = NDArray[np.float64]

SIZES = [(10, 2, 50), (20, 3, 100), (50, 2, 250), (50, 3, 250), (40, 4, 400)]
"""Inputs, degree and samples."""


class Answer(NamedTuple):
    mean: float
    std: float
    sobol_first: Any
    sobol_total: Any
    terms: int


def weights(dimension: int) -> Array:
    return 0.4 / np.arange(1, dimension + 1)


def samples(dimension: int, count: int, seed: int = 0) -> tuple[Array, Array]:
    """y = exp(a·x) with standard normal inputs."""
    x = np.random.default_rng(seed).normal(size=(count, dimension))
    return x, np.exp(x @ weights(dimension))


def _clear_caches() -> None:
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("solvers.") else ():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


def cpu_seconds(fit: Callable[[], Any], budget: float = 2.0) -> tuple[float, Any]:
    """The best time of as many repeats as fit the budget, on one thread, with no index set cached."""
    times: list[float] = []
    with threadpool_limits(1):
        while sum(times) < budget and len(times) < 50:
            _clear_caches()
            began = time.process_time()
            answer = fit()
            times.append(time.process_time() - began)
    return min(times), answer


def ours(x: Array, y: Array, solver: str, **settings: Any) -> Callable[[], Answer]:
    inputs = {f"x{d}": stats.norm() for d in range(x.shape[1])}

    def fit() -> Answer:
        result = harness.fit(x, y, inputs, solver=solver, **settings)
        return Answer(result.mean, result.std, result.sobol_first, result.sobol_total, result.terms)

    return fit


def openturns_lars(x: Array, y: Array, degree: int) -> Callable[[], Answer]:
    import openturns as ot

    ot.TBB.Disable()
    ot.Log.Show(ot.Log.NONE)
    dimension = x.shape[1]
    distribution = ot.JointDistribution([ot.Normal()] * dimension)

    def fit() -> Answer:
        basis = ot.OrthogonalProductPolynomialFactory([ot.HermiteFactory()] * dimension)
        size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
        selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        strategies = ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
        algorithm = ot.FunctionalChaosAlgorithm(x, y[:, None], distribution, *strategies)
        algorithm.run()
        result = algorithm.getResult()
        output, sobol = ot.FunctionalChaosRandomVector(result), ot.FunctionalChaosSobolIndices(result)
        return Answer(
            output.getMean()[0],
            output.getCovariance()[0, 0] ** 0.5,
            [sobol.getSobolIndex(d) for d in range(dimension)],
            [sobol.getSobolTotalIndex(d) for d in range(dimension)],
            len(result.getIndices()),
        )

    return fit


def pytuq_bcs(x: Array, y: Array, degree: int) -> Callable[[], Answer]:
    from pytuq.surrogates.pce import PCE

    def fit() -> Answer:
        with redirect_stdout(StringIO()):
            surrogate = PCE(x.shape[1], degree, "HG")
            surrogate.set_training_data(x, y)
            terms = len(surrogate.build(regression="bcs"))
        chaos = surrogate.pcrv
        mean, variance = chaos.computeMean()[0], chaos.computeVar()[0]
        return Answer(mean, variance**0.5, chaos.computeSens()[0], chaos.computeTotSens()[0], terms)

    return fit
