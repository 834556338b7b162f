"""The numbers that affect the answers of `auto`. They are not study-file keys.

experiments/auto/ablation.py removes each device in turn, and docs/auto.md gives what each one earns.
Unless said otherwise, the output has mean 0 and variance 1, and a distance is in standard deviations.
"""

from dataclasses import dataclass

type Normal = tuple[float, float]
"""The mean and the std of a hyperparameter's prior."""


@dataclass(frozen=True)
class PriorSettings:
    """A coefficient's log variance is a sum of hyperparameters. These are their own priors."""

    noise: Normal = (-9, 5)
    """The log variance of the noise."""
    scale: Normal = (0, 4)
    """Of a linear term. The mean is lowered by log D, since the inputs share the variance."""
    degree: Normal = (-2, 2)
    """Added for each further degree. The mean is lowered by ½ log D, since there are more such terms."""
    interaction: Normal = (0, 2)
    """Added for each further input in a term."""
    logarithm: Normal = (-2, 3)
    """Added for the logarithm of an input."""
    ridge: Normal = (0, 3)
    """Added for a polynomial along the ridge."""
    ridge_degree: Normal = (-2, 1.5)
    """Added for each degree of that polynomial above 2."""
    ridge_tilt: Normal = (-4, 2)
    """Added for a feature that tilts the ridge."""

    # Each of these is the starting std of a family of hyperparameters of mean 0.
    total_degree: float = 1.0
    """One for the terms of each total degree."""
    power: float = 1.5
    """One for the factors of each power, in any input. It learns that a function is even or odd."""
    input: float = 2.0
    """One for the terms in each input: its importance."""
    slope: float = 1.0
    """One for how fast each input's powers decay."""
    nonlinear: float = 0.7
    """One for each input's terms other than its linear one."""
    input_power: float = 1.0
    """One for the factors of each power in each input."""

    spread_weight: float = 2.0
    """When a family's std is learned, its starting value counts as so many hyperparameters."""
    constant_variance: float = 10.0
    """The prior variance of the constant term, wide enough to leave it free."""


@dataclass(frozen=True)
class FeatureSettings:
    """What the output is regressed on."""

    terms_per_run: int = 8
    fewest_terms: int = 400
    most_terms: int = 2000
    """The basis has the terms of most prior variance, as many as these three say, and D more."""
    least_variation: float = 0.02
    """An input has a logarithm if its central 68% spans this share of its median. Below, it is linear."""
    ridge_degree: int = 5
    ridge_reach: float = 4.5
    """The ridge's polynomials are constant beyond this distance."""


@dataclass(frozen=True)
class LocalSettings:
    """The priors of the local member's hyperparameters. Variances are logarithms, over the Matérn part's."""

    noise: Normal = (-9, 5)
    scale: Normal = (0, 4)
    """These two are not relative: the noise, and the Matérn part itself."""
    linear: Normal = (-1, 4)
    length: Normal = (1.0, 1.5)
    """The log length scale of each input. The mean is raised by ½ log D."""
    jump: Normal = (-1, 5)
    """Of the jump at a front, of the slope beyond it, and of the profile across it."""
    regime: Normal = (-3, 5)
    """Of the change of each input's slope at a front."""
    sharpness: Normal = (2, 1.5)
    """The log of the reciprocal width of a front."""
    profile_length: Normal = (0, 1)
    offset: float = 1.5
    """The std of a front's distance from the centre."""
    normal: float = 0.1
    relevant_normal: float = 0.6
    """The std of each component of its normal: the first, plus the second times that input's relevance."""
    bend: float = 0.15
    """The std of a curved front's quadratic coefficients."""
    bent_inputs: int = 5
    """A front is curved in so many inputs at most."""
    most_fronts: int = 2
    gain_to_bend: float = -3.0
    gain_to_go_on: float = 3.0
    """What a front must add to the log evidence before it is bent, and before another is sought."""
    overshoot: float = 0.2
    """Predictions pass the range of the runs by at most this share of it, over their expected RMS error."""
    most_members: int = 2
    most_inputs: int = 100
    fewest_runs: int = 10
    fewest_levels: int = 5
    """In the median input of a designed table. Fewer cannot tell a front from a slope."""
    smooth_enough: float = 1e-7
    """No local member is fitted where a smooth one expects a smaller squared error."""


@dataclass(frozen=True)
class StartSettings:
    """Where the search for the local member's hyperparameters starts, in logarithms."""

    noise: float = -4
    length: float = -0.7
    """Over its prior's mean."""
    scale: float = -2
    relative_noise: float = -2.5
    linear: float = -1
    """When a front is added: the Matérn part at most, the noise over that at least, and the plane."""
    gate: tuple[float, ...] = (0, 0, -4, -3)
    peak: tuple[float, ...] = (-3, -3, -5, 0)
    """The variances of the jump, the kink, the slopes and the profile, for these two kinds of front."""
    profile_length: float = -0.5
    sharpness: float = 1.6
    bent_noise: float = -7
    """The least noise when a front is bent. A tighter fit could not move."""


@dataclass(frozen=True)
class WarpSettings:
    """The transforms of the output that are tried. A penalty is minus the log of a prior probability."""

    powers: tuple[float, ...] = (
        *(-2, -1.5, -1, -0.75, -0.5, -0.35, -0.2, -0.1),
        *(0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.25, 1.5, 2),
    )
    """Box-Cox powers about the physical zero, for an output of one sign."""
    power_penalty: float = 1.5
    logarithm_penalty: float = 0.3
    gaps: tuple[float, ...] = (0.15, 0.3, 0.6, 1.2, 2.5, 5)
    """Logarithms about an origin that lies so many ranges beyond the smallest or the largest run."""
    gap_penalty: float = 2.5
    reach: float = 4.0
    """The transform goes on as a straight line past this factor beyond the runs, so it has no pole."""
    exact_variance: float = 1e-4
    exact_reach: float = 250.0
    """A logarithm whose fit has less than that posterior variance is followed this factor further."""


@dataclass(frozen=True)
class EnsembleSettings:
    """How the members are fitted and averaged."""

    rounds: int = 8
    """The most times that the basis is chosen and the prior learned on it."""
    least_gain: float = 1.0
    """From the third round on, a smaller gain in log evidence ends them."""
    prior_draws: int = 12
    """Coefficients are averaged over so many draws of the hyperparameters, whose optimum alone overfits."""
    sparse_term_cost: float = 2.5
    """What each coefficient of the sparse member costs in log evidence, beside the choice of its term."""
    temperature: float = 7.0
    """A weight is evidence^(1 / temperature) over the member's mean posterior variance. The evidences are
    approximate."""
    most_handicap: float = 3.0
    """The most that its evidence can lower the log weight of a smooth or a local member."""
    least_weight: float = 0.03
    """A member with less is dropped."""
    trimmed_share: float = 1e-3
    """Predictions leave out the smallest terms, up to this share of the posterior variance in all."""


@dataclass(frozen=True)
class ProjectionSettings:
    """The projection of the model on polynomials, by least squares on weighted quadrature points."""

    error_share: float = 0.04
    finest_error: float = 4e-8
    """It aims at a squared error of that share of the model's own, and no less than this."""
    most_correlated: int = 15
    """With more correlated inputs, each term costs a quadrature, so a local member gets the fewest points."""
    widening: float = 1.6
    """Half of the points are drawn wider: each input by the factor 1 + widening × √(its share)."""
    reach: float = 5.0
    """Points further out have no weight. The model is a guess there, and a polynomial would oscillate."""
    guard_widening: float = 2.8
    guard_reach: float = 14.0
    """The same two for the guard points, which only measure how large polynomials are in the far tails."""
    guard_weight: float = 0.05
    """A combination of terms is damped if the points see less than about this share of its true size."""
    most_excess: float = 0.05
    least_seen: float = 0.7
    """If the expansion's mean square exceeds the model's by that share, each combination of terms is fitted
    as if the points saw at least this share of it."""
    points_per_term: int = 8
    least_gain: float = 4.0
    """A term joins if it explains this many times what one would by chance."""
    stalled: float = 0.8
    """A round that leaves more than this share of the error is the last."""
    overfit: float = 4.0
    """More points are taken if the error on fresh points is this many times that on the fitted ones."""


@dataclass(frozen=True)
class SamplingSettings:
    """Which runs are made."""

    runs_per_input: int = 6
    fewest_runs: int = 40
    """These two give the default budget."""
    runs_per_input_for_tolerance: int = 40
    fewest_runs_for_tolerance: int = 400
    """And these two with a tolerance."""
    fewest_to_stop: int = 20
    """An interval from fewer runs is too uncertain to stop on."""
    first_drawn: int = 6
    smallest_batch: int = 4
    drawn_share: float = 0.5
    """In the long run this share of the runs is drawn, since those show the error as the inputs meet it."""
    candidates: int = 768
    """Chosen runs are picked from so many drawn points, and from those on the line of steepest ascent."""
    corner_runs: int = 12
    """A fit that is exact tries so many corners before it draws more runs."""
    corner_inputs: int = 3
    corner_score: float = 2.0
    """While the fit is exact, so many inputs of each candidate lie at about that normal score, either way."""
    ascent_candidates: int = 32
    ascent_reach: float = 3.0
    """Runs far along that line say most about the std."""


@dataclass(frozen=True)
class IntervalSettings:
    """From held-out residuals to standard errors."""

    most_magnified: float = 2.0
    """A residual is scaled by (the error expected at a typical point) / (that expected of it), up to this."""
    draws: int = 64

    # A standard error is the root sum of squares of these shares, fitted on the proving ground.
    posterior_on_moments: float = 0.8
    posterior_on_quantiles: float = 0.6
    """Of the scatter of the posterior's draws."""
    folds_on_moments: tuple[float, float] = (0.65, 0.75)
    folds_on_quantiles: float = 1.3
    """Of the RMS change from the whole fit to a fold's."""
    runs_on_moments: float = 0.2
    """Of the standard error of an average over the held-out residuals."""
    runs_on_quantiles: float = 0.3
    """Of their RMS."""
    disputed: float = 0.3
    """Of the difference between their mean square and the posterior's, over the std."""
    extrapolation: float = 0.5
    """Of the posterior's RMS error: that at one standard deviation beyond the runs is twice this."""
    jackknife_share: float = 0.5
    """Of the jackknife's standard error of a Sobol index."""
    projection_on_indices: float = 0.025
    """Of e + 10e², where e is the RMS error of the projection."""
    telling_share: float = 1 / 3
    """Of N / kurtosis: the number of runs that show the size of the error."""
    most_lacking: float = 2.5
    """The most variation that the std is taken to lack for that reason."""


PRIOR, FEATURES, WARPS, ENSEMBLE = PriorSettings(), FeatureSettings(), WarpSettings(), EnsembleSettings()
LOCAL, START = LocalSettings(), StartSettings()
PROJECTION, SAMPLING, INTERVALS = ProjectionSettings(), SamplingSettings(), IntervalSettings()
