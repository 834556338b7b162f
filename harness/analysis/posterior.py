"""The statistics of a calibration's samples."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from harness.analysis.posterior_findings import Finding
from harness.study.settings import choose
from solvers.arrays import Array
from solvers.fields.result import AnyResult, FieldResult
from solvers.inverse.likelihood import Likelihood
from solvers.inverse.sampling import Chains

PRIOR_SCORES = np.linspace(-7, 7, 2801)
_PREDICTED_POINTS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorSummary:
    """Samples of the inputs' posterior, with their statistics. Dicts are by input name."""

    surrogates: dict[str, AnyResult]
    likelihood: Likelihood
    chains: Chains
    converged: bool
    findings: list[Finding]
    """What the user should know before trusting it, each with a `kind` and a `text`."""
    notes: list[str]
    """What was left out of the table of measurements."""
    seed: int
    surrogate_error: bool
    """Whether the surrogates' errors were allowed for."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.likelihood.space.names

    def _by_name(self, values: Array) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The samples in physical units: a column for each input, and one chain after another."""
        return pd.DataFrame(self.chains.draws.reshape(-1, len(self.names)), columns=list(self.names))

    @property
    def spaced_samples(self) -> pd.DataFrame:
        """The samples thinned for a file, to four rows per effective sample or at least 4,000."""
        rows = 4 * np.nan_to_num(self.chains.ess).min()
        return self.samples.iloc[:: max(int(len(self.samples) // max(rows, 4000)), 1)]

    @cached_property
    def thinned(self) -> Array:
        """At most 2,000 samples, N × D, which is enough for a band or a plot."""
        return self.samples.to_numpy()[:: -(-len(self.samples) // _PREDICTED_POINTS)]

    @property
    def mean(self) -> dict[str, float]:
        return self._by_name(self.chains.draws.mean(axis=(0, 1)))

    @property
    def std(self) -> dict[str, float]:
        return self._by_name(self.chains.draws.std(axis=(0, 1), ddof=1))

    @property
    def r_hat(self) -> dict[str, float]:
        return self._by_name(self.chains.r_hat)

    @property
    def ess(self) -> dict[str, float]:
        return self._by_name(self.chains.ess)

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """An input's credible interval, with equal tails."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
        values = self.samples[choose(name, self.names, "input", "interval")]
        low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)

    @cached_property
    def prior_quantiles(self) -> Array:
        """Each input's prior quantiles at the normal scores `PRIOR_SCORES`, as scores × D."""
        space, probabilities = self.likelihood.space, special.ndtr(PRIOR_SCORES)
        return space.to_physical(np.column_stack([one.quantile(probabilities) for one in space.marginals]))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The prior and the posterior, with a row for each input. `low` and `high` bound the 95% interval."""
        weights = special.softmax(-(PRIOR_SCORES**2) / 2)
        median = self.prior_quantiles[len(weights) // 2]
        shift = weights @ (self.prior_quantiles - median)
        low, high = np.transpose([self.interval(name) for name in self.names])
        columns = {
            "prior_mean": median + shift,
            "prior_std": np.sqrt(weights @ (self.prior_quantiles - median - shift) ** 2),
            "mean": self.mean,
            "std": self.std,
            "median": self.samples.median(),
            "low": low,
            "high": high,
            "r_hat": self.r_hat,
            "ess": self.ess,
        }
        return pd.DataFrame(columns, index=pd.Index(self.names, name="input"))

    @cached_property
    def outputs(self) -> pd.DataFrame:
        """A row for each scalar output, measured or not: the surrogate's values over the posterior."""
        measured, rows = {one.measured.name: one for one in self.likelihood.outputs}, {}
        for name, result in self.surrogates.items():
            if not isinstance(result, FieldResult):
                one, values = measured.get(name), result.predict(self.thinned)
                errors = np.subtract(*result.held_out) if self.surrogate_error else np.empty(0)
                rows[name] = [
                    *(
                        (one.means[0], len(one.measured.values), one.noise[0])
                        if one
                        else (math.nan, 0, math.nan)
                    ),
                    math.sqrt(np.mean(errors**2)) if len(errors) else math.nan,
                    values.mean(),
                    values.std(),
                    *np.quantile(values, [0.025, 0.975]),
                ]
        columns = ["measured", "repeats", "noise", "surrogate_error", "mean", "std", "low", "high"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("output")

    def record(self) -> dict[str, Any]:
        """The summary that `pce calibrate --json` prints."""

        def rows(table: pd.DataFrame) -> Any:
            return table.astype(object).where(np.isfinite(table.to_numpy(float)), None).to_dict("index")

        return {
            "converged": self.converged,
            "chains": len(self.chains.draws),
            "steps": self.chains.steps,
            "samples": len(self.samples),
            "seed": int(self.seed),
            "surrogate_error": self.surrogate_error,
            "inputs": rows(self.table),
            "outputs": rows(self.outputs),
            "findings": [finding._asdict() for finding in self.findings],
            "notes": self.notes,
        }
