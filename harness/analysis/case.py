"""One output of one problem, with every solver setting and seed that has a result for it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.analysis import references
from harness.analysis.goal import ERRORS, Goal
from harness.analysis.references import ErrorReference
from harness.analysis.statistics import Estimate, chance_within, count, quantile
from harness.analysis.sweeps import Setting
from harness.errors import BadInput
from harness.storage.records import OutputResult, Records
from harness.storage.results import restored
from harness.study.input_section import space_of
from harness.study.plan import ProblemEntry
from harness.study.settings import choose
from solvers.arrays import Array
from solvers.fields.field import root_mean_square
from solvers.fields.result import AnyResult, FieldResult
from solvers.inputs.space import InputSpace
from solvers.result import Result
from solvers.statistics.intervals import FAIR_ERROR

_ERRORS_AGAINST_REFERENCE = ("mean_error", "std_error", "moment_error", "sobol_error")


@dataclass(frozen=True, eq=False)
class StoredProblem:
    """A problem of a study, with the records of its results folder."""

    title: str
    entry: ProblemEntry
    records: Records

    @cached_property
    def space(self) -> InputSpace:
        return space_of(self.entry)


class Axis(NamedTuple):
    """The positions of a field's C components, and the label of their axis."""

    positions: Array
    label: str = "component"
    output: str | None = None
    """The output that is the abscissa. Without one, the components are numbered from 0."""


@dataclass(eq=False, repr=False)
class Case:
    """The results for one output of one problem. Solver settings are named by their titles.

    Attributes:
        rows: A row for each cell that has ended, failed ones included.
        fits: The stored output of each cell that is done, by setting and seed.
        settings: The settings that have a row, by title.
        goal: The tolerance that errors are held to.
        reference: What errors are measured against, if anything.
        axis: The components' positions. None unless the output is a field.
    """

    problem: StoredProblem
    output: str
    rows: pd.DataFrame
    fits: dict[str, dict[int, OutputResult]]
    settings: dict[str, Setting]
    goal: Goal
    reference: ErrorReference | None = None
    axis: Axis | None = None
    _grids: dict[str, Array] = field(default_factory=dict)
    _results: dict[tuple[str, int], AnyResult] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Case({self.title!r}, {len(self.rows)} cells)"

    @property
    def title(self) -> str:
        return f"{self.problem.title}: {self.caption}"

    @property
    def caption(self) -> str:
        """The output's label and unit, or else its name."""
        return self.problem.entry.shown.full("output", self.output)

    @property
    def unit(self) -> str:
        """The output's unit after a space, or nothing."""
        return f" {unit}" if (unit := self.problem.entry.shown.unit("output", self.output)) else ""

    def input_label(self, name: str) -> str:
        return self.problem.entry.shown.label("input", name)

    @property
    def inputs(self) -> list[str]:
        return list(self.problem.entry.inputs)

    @property
    def dependent(self) -> bool:
        """Whether the inputs are correlated."""
        return bool(self.problem.entry.correlation)

    @property
    def index_name(self) -> str:
        """The kind of sensitivity index in `sobol_first` and `sobol_total`."""
        return "Kucherenko" if self.dependent else "Sobol"

    def with_index_name(self, text: str) -> str:
        """The text with "Sobol" replaced by "Kucherenko" if the inputs are correlated."""
        return text.replace("Sobol", self.index_name)

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The values whose exceedance probability the user asked for."""
        return (*self.goal.thresholds.get("", ()), *self.goal.thresholds.get(self.output, ()))

    @cached_property
    def done(self) -> pd.DataFrame:
        """The rows of the cells that succeeded."""
        return self.rows[self.rows["error"].isna()]

    def rows_of(self, setting: str) -> pd.DataFrame:
        return self.done[self.done["setting"] == setting]

    def measure_errors(self, solver: str | None) -> None:
        """Choose the reference, and add the errors against it to `rows`.

        Args:
            solver: The title or label of a solver to take as the reference. Otherwise the problem's
                stored values are used, or failing that `references.automatic_reference`.
        """
        named = self.done[(self.done["setting"] == solver) | (self.done["solver"] == solver)]
        reference = None if self.axis else references.stored(self.problem.entry.references.get(self.output))
        if len(named) or not reference:
            title = (
                references.most_expensive(named) if len(named) else references.automatic_reference(self.done)
            )
            if title:
                reference = references.from_setting(title, self.rows_of(title), [*self.fits[title].values()])
                if self.axis:
                    curves = np.array([self._curves(title, seed) for seed in self.fits[title]])
                    reference = references.with_curves(reference, curves)
        errors = pd.DataFrame(math.nan, self.rows.index, list(_ERRORS_AGAINST_REFERENCE))
        if reference:
            cells = list(zip(self.done["setting"], self.done["seed"], strict=True))
            if reference.curves is None:
                gaps = np.abs(self.done[["mean", "std"]].to_numpy() - [reference.mean, reference.std])
            else:
                gaps = np.array([root_mean_square(self._curves(*one) - reference.curves, 1) for one in cells])
            units = [reference.mean_unit, reference.std_unit]
            errors.loc[self.done.index, ["mean_error", "std_error"]] = gaps / units
            errors["moment_error"] = np.maximum(errors["mean_error"], errors["std_error"])
            if reference.sobol_first and reference.sobol_total:
                fits = [self.fits[setting][seed] for setting, seed in cells]
                found = np.array([(fit.sobol_first, fit.sobol_total) for fit in fits])
                gaps = np.abs(found - np.array([reference.sobol_first, reference.sobol_total]))
                errors.loc[self.done.index, "sobol_error"] = gaps.max(axis=(1, 2))
            errors[self.rows["setting"] == reference.setting] = math.nan
        self.reference, self.rows = reference, pd.concat([self.rows, errors], axis=1)
        del self.done

    @property
    def reference_mixes_regions(self) -> bool:
        """Whether failed runs make the reference unfair. See `references.mixes_regions`."""
        title = self.reference.setting if self.reference else None
        return bool(title and references.mixes_regions(self.rows_of(title), self.done))

    @cached_property
    def _grid_indices(self) -> tuple[np.ndarray, np.ndarray]:
        settings = pd.Index(self.settings).get_indexer(pd.Index(self.rows["setting"]))
        return settings, self.rows["seed"].factorize()[0]

    @cached_property
    def grid_row(self) -> dict[str, int]:
        """Each setting's row in the arrays from `grid`."""
        return {title: row for row, title in enumerate(self.settings)}

    def grid_rows(self, settings: Iterable[str]) -> list[int]:
        return [self.grid_row[title] for title in settings]

    def grid(self, column: str) -> Array:
        """A column of `rows` as settings × seeds.

        NaN is undefined or not yet run. A failed cell's error is infinite.
        """
        if column not in self._grids:
            if column not in self.rows or not pd.api.types.is_numeric_dtype(self.rows[column]):
                choose(column, self.rows.select_dtypes("number").columns, "quantity", self.title)
            rows, seeds = self._grid_indices
            failed = self.rows["error"].notna().to_numpy()
            grid = np.full((len(self.settings), seeds.max() + 1), np.nan)
            grid[rows, seeds] = np.where(failed, np.nan, self.rows[column].to_numpy(float, na_value=np.nan))
            if column in ERRORS:
                # Only for settings that have this error at all: Monte Carlo has no cv_error.
                counts = failed & (count(grid) > 0)[rows]
                grid[rows[counts], seeds[counts]] = np.inf
            self._grids[column] = grid
        return self._grids[column]

    def has(self, column: str) -> bool:
        """Whether any cell has a finite value in this column."""
        return bool(np.isfinite(self.grid(column)).any())

    def medians(self, column: str) -> dict[str, float]:
        """Each setting's median of a column across seeds."""
        return dict(zip(self.settings, quantile(self.grid(column), 0.5).tolist(), strict=True))

    @property
    def seeds(self) -> int:
        """The largest number of seeds that any setting has finished."""
        return int(count(self.grid("runs")).max())

    @cached_property
    def criterion(self) -> str | None:
        """The error that the tolerance applies to."""
        choices = [self.goal.error] if self.goal.error else ["moment_error", "true_error", "cv_error"]
        return next((error for error in choices if self.has(error)), None)

    @cached_property
    def chance(self) -> Estimate:
        """Each setting's share of seeds within the tolerance, and its interval if the solver is random."""
        if self.criterion is None:
            raise BadInput(f"{self.title} has no error to hold against a tolerance")
        value, low, high = chance_within(self.grid(self.criterion), self.goal.tolerance)
        seeded = [setting.solver.seeded for setting in self.settings.values()]
        return Estimate(value, np.where(seeded, low, value), np.where(seeded, high, value))

    @cached_property
    def series(self) -> dict[str, list[str]]:
        """The settings of each series that have a result, by rising cost."""
        series: dict[str, list[str]] = {}
        for title in self.fits:
            series.setdefault(self.settings[title].series, []).append(title)
        runs = self.medians("runs")

        def cost(title: str) -> tuple[float, float]:
            setting = self.settings[title]
            return runs[title], setting.solver.settings[setting.budget_key] if setting.budget_key else 0

        return {name: sorted(titles, key=cost) for name, titles in series.items()}

    @cached_property
    def featured(self) -> dict[str, str]:
        """The setting that stands for each series: the solver's default, or else the middle one."""
        return {
            name: next(
                (title for title in titles if self.settings[title].is_default), titles[len(titles) // 2]
            )
            for name, titles in self.series.items()
        }

    def leading_series(self, most: int) -> list[str]:
        """The most accurate series, in the study's order. Each solver's best precedes any second best."""
        errors = self.medians(self.criterion or "runs")
        ranking = pd.DataFrame(
            {
                "method": [self.settings[title].solver.method for title in self.featured.values()],
                "error": [errors[title] for title in self.featured.values()],
            },
            index=list(self.featured),
        ).sort_values("error", kind="stable")
        kept = set(ranking.groupby("method").cumcount().sort_values(kind="stable").index[:most])
        return [name for name in self.series if name in kept]

    def has_expansion(self, setting: str) -> bool:
        return next(iter(self.fits[setting].values())).expansion is not None

    @cached_property
    def fit_errors(self) -> dict[str, float]:
        """Each expansion setting's median cv_error, or its median true error where that is worse."""
        cv, true = self.medians("cv_error"), self.medians("true_error")
        return {
            title: float(np.fmax(cv[title], true[title])) for title in self.fits if self.has_expansion(title)
        }

    @cached_property
    def best_fit(self) -> str | None:
        """The setting whose expansion predicts best, judged without the reference."""
        errors, runs = self.fit_errors, self.medians("runs")
        return min(errors, key=lambda t: (np.nan_to_num(errors[t], nan=math.inf), -runs[t]), default=None)

    @property
    def fit_is_poor(self) -> bool:
        """Whether even the best expansion misses a tenth of the variance."""
        return self.best_fit is not None and self.fit_errors[self.best_fit] >= FAIR_ERROR

    @cached_property
    def best_moments(self) -> str:
        """The setting to quote: the best fit, unless a Monte Carlo setting estimates the std better."""
        sampled = self.done[self.done["terms"].isna()]
        choices = list(
            filter(None, [self.best_fit, references.most_expensive(sampled) if len(sampled) else None])
        )
        if len(choices) == 2 and references.mixes_regions(self.rows_of(choices[1]), self.rows_of(choices[0])):
            return choices[0]
        if self.fit_is_poor:
            return choices[-1]
        return min(choices, key=lambda title: references.standard_errors(self.rows_of(title))[1])

    @cached_property
    def is_constant(self) -> bool:
        """Whether the output never varied. A fit with no terms has a std of 0 too, but it has an error."""
        return not (self.done["std"].any() or self.has("cv_error") or self.has("true_error"))

    def typical_seed(self, setting: str) -> int:
        """The seed with the median cv_error: neither the luckiest nor the unluckiest."""
        ranked = self.rows_of(setting).sort_values("cv_error", kind="stable")
        return int(ranked["seed"].iloc[len(ranked) // 2])

    def known_setting(self, setting: str | None) -> str:
        """The exact title of a setting that a user names, by default that of the best fit."""
        if setting is None:
            return self.best_fit or self.best_moments
        return choose(setting, self.fits, "setting", self.title)

    def result(self, setting: str | None = None, seed: int | None = None) -> AnyResult:
        """A stored fit as a `Result`, by default that of the best setting on its typical seed.

        Raises:
            BadInput: There is no such fit, or it is Monte Carlo's for a scalar.
        """
        setting = self.known_setting(setting)
        seed = self.typical_seed(setting) if seed is None else seed
        if seed not in self.fits[setting]:
            raise BadInput(f"{self.title}: {setting} has no result for seed {seed}")
        if (setting, seed) not in self._results:
            self._results[setting, seed] = self._restored(setting, seed)
        return self._results[setting, seed]

    def field_axis(self) -> Axis:
        """`axis`, for an output that must be a field."""
        if not self.axis:
            raise BadInput(f"{self.title} is one number, not a field")
        return self.axis

    def with_own_cache(self) -> Case:
        """A copy whose cached results are freed with it. Each result may hold megabytes of samples."""
        return replace(self, _results={})

    def scalar_result(self, setting: str | None = None, seed: int | None = None) -> Result:
        """`result`, for an output that must be one number."""
        if isinstance(result := self.result(setting, seed), FieldResult):
            raise BadInput(f"{self.title} is a field, not one number")
        return result

    def field_result(self, setting: str | None = None, seed: int | None = None) -> FieldResult:
        """`result`, for an output that must be a field."""
        self.field_axis()
        result = self.result(setting, seed)
        assert isinstance(result, FieldResult)
        return result

    @cached_property
    def _cells(self) -> dict[tuple[str, int], str]:
        rows = self.done[["setting", "seed", "cell"]].itertuples(index=False)
        return {(setting, seed): cell for setting, seed, cell in rows}

    def _restored(self, setting: str, seed: int) -> AnyResult:
        fit = self.fits[setting][seed]
        if fit.expansion is None and fit.field is None:
            raise BadInput(f"{self.title}: {setting} builds no expansion")
        return restored(self.problem.space, self.problem.records.results[self._cells[setting, seed]], fit)

    def _curves(self, setting: str, seed: int) -> Array:
        """A field's mean and std, 2 × C. The result is not kept, since there may be thousands."""
        result = self._restored(setting, seed)
        return np.array([result.mean, result.std])
