import math
import pickle
from functools import cache

import numpy as np
import pytest
from scipy import integrate, linalg, stats
from scipy.stats import qmc

from problems.benchmarks import BENCHMARKS, beam, borehole, diffusion, oscillator, otl_circuit, piston
from problems.benchmarks.references import by_quadrature
from problems.benchmarks.resistor_network import far_end_voltage
from problems.benchmarks.wing_weight import MEAN_AND_STD, WingWeight
from problems.catalog import built_in

VARIANTS = [
    *((name, {}) for name in BENCHMARKS),
    ("corner_peak", {"decay": "none"}),
    ("corner_peak", {"decay": "exponential", "dimension": 25}),
    ("diffusion", {"field": "lognormal", "dimension": 30}),
    ("resistor_network", {"dimension": 6, "tolerance": 0.5}),
    ("sobol_g", {"dimension": 2}),
]


def outputs(problem, x):
    values = problem.model.run(x, "")
    return next(iter(values.values())) if isinstance(values, dict) else values


def physical(problem, cube):
    return np.column_stack(
        [one.frozen().ppf(u) for one, u in zip(problem.inputs.values(), cube.T, strict=True)]
    )


@cache
def cubes(dimension):
    rng = np.random.default_rng(1)
    return np.vstack([qmc.Sobol(dimension, rng=rng).random(2**12) + 2.0**-31 for _ in range(16)])


@pytest.mark.parametrize(("name", "parameters"), VARIANTS)
def test_the_reference_is_what_sampling_finds(name, parameters):
    problem = pickle.loads(pickle.dumps(built_in(name)(**parameters).build()))
    (reference,), dimension = problem.references.values(), len(problem.inputs)
    x = physical(problem, cubes(dimension))
    y = outputs(problem, x).reshape(16, -1)
    for statistic, value, error in (
        (np.nanmean, reference.mean, reference.mean_se),
        (np.nanstd, reference.std, reference.std_se),
    ):
        allowed = 4 * math.hypot(statistic(y, axis=1).std(ddof=1) / 4, error) + 1e-6 * abs(value)
        assert abs(statistic(y) - value) < allowed < 0.01 * abs(value)
    if reference.sobol_total:
        x = x[: 2**14]
        other = x[np.random.default_rng(0).permutation(len(x))]
        y, y_other = outputs(problem, x), outputs(problem, other)
        for d in range(min(dimension, 8)):
            moved = outputs(problem, np.where(np.arange(dimension) == d, other, x))
            for index, samples in (
                (reference.sobol_first[d], (y_other - reference.mean) * (moved - y)),
                (reference.sobol_total[d], (moved - y) ** 2 / 2),
            ):
                shares = samples / reference.std**2
                assert index == pytest.approx(shares.mean(), abs=4 * stats.sem(shares) + 1e-9)


@pytest.mark.parametrize(
    ("function", "ranges"),
    [
        (borehole.flow_rate, borehole.RANGES),
        (piston.cycle_time, piston.RANGES),
        (otl_circuit.midpoint_voltage, otl_circuit.RANGES),
        (oscillator.final_position, oscillator.RANGES),
    ],
)
def test_quadrature_has_converged(function, ranges):
    finer = {name: (low, high, count + 1 + count // 4) for name, (low, high, count) in ranges.items()}
    used, better = by_quadrature(function, ranges), by_quadrature(function, finer)
    assert (used.mean, used.std) == pytest.approx((better.mean, better.std), rel=1e-7)
    assert used.sobol_first + used.sobol_total == pytest.approx(
        better.sobol_first + better.sobol_total, abs=1e-7
    )


def test_the_corner_peak_has_the_mean_of_its_antiderivative():
    c = np.array([1, 1 / 4, 1 / 9])
    c *= 0.25 / c.sum()
    exact = sum((-1) ** sum(corner) / (1 + c @ corner) for corner in np.ndindex(2, 2, 2)) / (6 * c.prod())
    assert built_in("corner_peak")(dimension=3).build().references["y"].mean == pytest.approx(
        exact, rel=1e-11
    )


def test_the_beam_reference_is_a_product_of_integrals():
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    powers = {"width": -1, "height": -3, "length": 4, "modulus": -1, "load": 1}

    def moment(order):
        means = (
            np.average((mean + std * nodes) ** (order * powers[name]), weights=weights)
            for name, (mean, std) in beam.MEAN_AND_STD.items()
        )
        return (5 / 32) ** order * math.prod(means)

    reference = beam.Beam().build().references["deflection"]
    assert reference.mean == pytest.approx(moment(1) + 15 * beam.DUMMY_WEIGHT, rel=1e-6)
    assert reference.std == pytest.approx(math.sqrt(moment(2) - moment(1) ** 2), rel=1e-5)


def test_the_wing_weight_reference_is_a_product_of_integrals():
    """Over the runs that succeed. Sampling finds the std slowly, since a thin wing has no fourth moment."""
    powers = dict(zip(MEAN_AND_STD, (0.758, 0.0035, 0.6, -0.9, 0.006, 0.04, -0.3, 0.49, 0.49), strict=False))

    def mean_power(name, power):
        normal = stats.norm(*MEAN_AND_STD[name])
        if name == "sweep":
            return normal.expect(lambda angle: math.cos(math.radians(angle)) ** power, lb=-60, ub=60)
        return integrate.quad(normal.pdf, 0, normal.isf(1e-20), weight="alg", wvar=(power, 0))[0] / normal.sf(
            0
        )

    def moment(structure, area):
        means = (mean_power(name, structure * p + area * (name == "wing_area")) for name, p in powers.items())
        return (0.036 * 100**-0.3) ** structure * math.prod(means)

    paint, paint_std = MEAN_AND_STD["paint_weight"]
    mean = moment(1, 0) + paint * moment(0, 1)
    square = moment(2, 0) + 2 * paint * moment(1, 1) + (paint**2 + paint_std**2) * moment(0, 2)
    reference = WingWeight().build().references["weight"]
    assert (reference.mean, reference.std) == pytest.approx((mean, math.sqrt(square - mean**2)), abs=1e-5)


def test_the_oscillator_solves_its_equation():
    x = physical(oscillator.Oscillator().build(), cubes(6)[:3])
    for (damping, stiffness, force, frequency, *start), y in zip(
        x, oscillator.final_position(x), strict=True
    ):

        def slope(t, state, c=damping, k=stiffness, f=force, w=frequency):
            return state[1], f * math.cos(w * t) - c * state[1] - k * state[0]

        path = integrate.solve_ivp(slope, (0, 20), start, method="DOP853", rtol=1e-11, atol=1e-12)
        assert y == pytest.approx(path.y[0, -1], abs=1e-9)


def test_diffusion_agrees_with_finite_differences():
    def diffusivity(x):
        return 1 + 0.8 * np.sin(17 * x)

    cells = 3000
    faces = diffusivity((np.arange(cells) + 0.5) / cells) * cells**2
    u = linalg.solveh_banded([-faces[:-1], faces[:-1] + faces[1:]], np.ones(cells - 1))
    found = diffusion.solution_at_probe(diffusivity(diffusion.NODES)[None])
    assert found == pytest.approx([u[cells // 3 - 1]], rel=1e-5)
    whole = diffusion.whole_solution(diffusivity(diffusion.NODES)[None], 51)
    assert whole[0] == pytest.approx(np.r_[0, u, 0][:: cells // 50], rel=1e-5)


def test_diffusion_gives_its_whole_solution_only_when_asked():
    key = 'Diffusion 1 {"correlation_length": 0.1, "dimension": 14, "field": "affine"}'
    assert diffusion.Diffusion().build().model.fingerprint() == {"built-in model": key}
    x = np.vstack([np.zeros(14), np.linspace(-1, 1, 14)])
    found = diffusion.Diffusion(points=7).build().model.run(x, "")
    assert found["u"][0] == pytest.approx(found["x"][0] * (1 - found["x"][0]) / 2)
    assert found["u"][:, 2] == pytest.approx(found["y"])


def test_the_affine_diffusivity_stays_positive_at_every_corner():
    corners = 2.0 * np.array(list(np.ndindex(*[2] * 14))) - 1
    assert diffusion.Diffusion().diffusivity(corners).min() == pytest.approx(diffusion.LEAST_DIFFUSIVITY)


def test_diffusion_refuses_modes_that_are_rounding():
    with pytest.raises(ValueError, match="Lower dimension or correlation_length"):
        diffusion.Diffusion(dimension=60)


def test_the_ladder_obeys_kirchhoff():
    x = np.random.default_rng(0).uniform(0.5, 1.5, 12)
    series, to_ground = 1 / x[::2], 1 / x[1::2]
    conductance = np.diag(series + to_ground + np.append(series[1:], 0))
    conductance -= np.diag(series[1:], 1) + np.diag(series[1:], -1)
    assert far_end_voltage(x[None]) == pytest.approx(
        np.linalg.solve(conductance, series[0] * np.eye(6)[0])[-1]
    )
