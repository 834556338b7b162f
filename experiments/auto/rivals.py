"""What `auto` is compared with. Each takes standard coordinates, and returns its predictions."""

import math
import warnings

import numpy as np
from cases import Array

from solvers.basis.index_sets import count_terms
from solvers.inputs.polynomials import HERMITE
from solvers.inputs.space import InputSpace

MAX_LARS_TERMS = 6000


def openturns_lars(space: InputSpace, z: Array, y: Array, z_test: Array) -> Array:
    """The best corrected LOO over q-norms 1 and 0.6, raising the degree until it has twice not improved."""
    import openturns as ot

    ot.TBB.Disable()
    ot.Log.Show(ot.Log.NONE)
    marginals = [ot.Normal() if one.family is HERMITE else ot.Uniform() for one in space.marginals]
    distribution, best = ot.JointDistribution(marginals), (math.inf, None)
    for q in (1.0, 0.6):
        order = ot.LinearEnumerateFunction(len(marginals))
        order = order if q == 1 else ot.HyperbolicAnisotropicEnumerateFunction(len(marginals), q)
        basis, errors = ot.OrthogonalProductPolynomialFactory(marginals, order), []
        for degree in range(1 if q == 1 else 2, 15):
            size = count_terms(space.dimension, degree, q)
            if size > MAX_LARS_TERMS or (errors and len(errors) - np.argmin(errors) > 2):
                break
            selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
            strategies = ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
            # In units of the std, since OpenTURNS has absolute thresholds and some outputs are tiny.
            algorithm = ot.FunctionalChaosAlgorithm(z, y[:, None] / y.std(), distribution, *strategies)
            algorithm.run()
            errors.append(min(algorithm.getResult().getErrorHistory(), default=math.inf))
            best = min(best, (errors[-1], algorithm.getResult()), key=lambda pair: pair[0])
    return y.std() * np.ravel(best[1].getMetaModel()(z_test))


def gaussian_process(space: InputSpace, z: Array, y: Array, z_test: Array) -> Array:
    """scikit-learn's, with a squared exponential kernel, one length scale per input, and noise."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    scale, lengths = z.std(axis=0), np.full(space.dimension, 2 * math.sqrt(space.dimension))
    kernel = ConstantKernel(3.0, (1e-2, 1e6)) * RBF(lengths, (0.1, 1e4)) + WhiteKernel(1e-2, (1e-10, 1))
    with warnings.catch_warnings(action="ignore"):
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(z / scale, y).predict(z_test / scale)
