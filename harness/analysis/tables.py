"""The data frames of an analysis, by the names that `pce export` gives its files."""

from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd

from harness.analysis import expansions, pointwise, robustness
from harness.analysis.case import Case, StoredProblem
from harness.analysis.failure_clusters import failure_clusters, stored_runs
from harness.analysis.reading import Analysis
from harness.storage.result_rows import data_frame, result_rows
from harness.storage.runs import output_names
from harness.study.settings import choose
from solvers.arrays import Array

type Builder = Callable[[Analysis], pd.DataFrame]


def _stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    filled = [frame for frame in frames if len(frame)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


def _led_by(frame: pd.DataFrame, **labels: str) -> pd.DataFrame:
    """The frame with constant columns at its left, which say whose rows these are."""
    return frame.assign(**labels)[list(dict.fromkeys([*labels, *frame.columns]))]


def _with_index_names(case: Case, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with Kucherenko in place of Sobol in its names, if the inputs are correlated."""
    if not case.dependent:
        return frame
    names = {name: name.replace("sobol_", "kucherenko_") for name in ["sobol_error", *frame.columns]}
    return frame.rename(columns=names).replace(dict.fromkeys(("quantity", "error"), names))


def _unit(case: Case) -> dict[str, str]:
    """A column for the output's unit, if the problem gives any units."""
    return {"unit": case.unit.strip()} if case.problem.entry.captions else {}


def _each_case(build: Callable[[Case], pd.DataFrame], dependent: bool | None = None) -> Builder:
    """A builder that stacks the cases' frames. `dependent` keeps only correlated or independent inputs."""
    return lambda analysis: _stacked(
        _led_by(
            _with_index_names(case, build(case)),
            problem=case.problem.title,
            output=case.output,
            **_unit(case),
        )
        for case in analysis.cases
        if dependent in (None, case.dependent)
    )


def _each_problem(build: Callable[[StoredProblem], pd.DataFrame]) -> Builder:
    return lambda analysis: _stacked(_led_by(build(one), problem=one.title) for one in analysis.problems)


def _cells(case: Case) -> pd.DataFrame:
    return case.rows[list(dict.fromkeys(["setting", "seed", *case.rows.columns]))].astype({"terms": "Int64"})


def _results(analysis: Analysis) -> pd.DataFrame:
    """A row for each cell, also for a problem that has no case because all its cells failed."""
    answered = {case.problem for case in analysis.cases}
    parts = [_each_case(_cells)(analysis)]
    for problem in (one for one in analysis.problems if one not in answered):
        cells = [
            cell for source in analysis.sources for cell in source.cells if cell.problem is problem.entry
        ]
        if rows := result_rows(problem.records, cells, by_input=False):
            parts.append(data_frame(rows).assign(problem=problem.title))
    return _stacked(parts)


def _reference(case: Case) -> pd.DataFrame:
    if not (reference := case.reference):
        return pd.DataFrame()
    values = {name: getattr(reference, name) for name in ("mean", "mean_se", "std", "std_se", "source")}
    return pd.DataFrame([values | {"mean_error_unit": "std" if reference.mean_is_zero else "mean"}])


def _sobol(case: Case) -> pd.DataFrame:
    return _stacked(expansions.sobol_indices(case, title) for title in case.fit_errors)


def _pointwise(case: Case) -> pd.DataFrame:
    return _stacked(pointwise.statistics(case, title) for title in pointwise.shown_settings(case))


def _output_columns(name: str, values: Array) -> Iterable[tuple[str, Array]]:
    return [(name, values)] if values.ndim == 1 else ((f"{name}[{c}]", one) for c, one in enumerate(values.T))


def _runs(problem: StoredProblem, left_out: Collection[str | None]) -> pd.DataFrame:
    """A row for each of a problem's runs, without the outputs in `left_out`."""
    streams = dict(sorted(stored_runs(problem).items()))
    if not streams:
        return pd.DataFrame()
    names = output_names(list(streams.values()))
    parts = [runs.with_outputs(names) for runs in streams.values()]
    x = np.concatenate([runs.x for runs in parts])
    columns = [
        *zip(problem.entry.inputs, problem.space.decoded(x) if problem.space.levels else x.T, strict=True),
        *((name, [value] * len(x)) for name, value in problem.entry.constants.items()),
        *(
            column
            for name in names
            if name not in left_out
            for column in _output_columns(name, np.concatenate([runs.values[name] for runs in parts]))
        ),
        ("stream", np.repeat([stream.name for stream in streams], [len(runs) for runs in parts])),
        ("index", np.concatenate([runs.index for runs in parts])),
        ("seconds", np.concatenate([runs.seconds for runs in parts])),
        ("failure", [runs.failures.get(index) for runs in parts for index in runs.index.tolist()]),
    ]
    if any(origin != problem.entry.key for runs in parts for origin in runs.origins.values()):
        columns.append(
            ("reused_from", [runs.origins.get(index) for runs in parts for index in runs.index.tolist()])
        )
    frame: dict[str, object] = {}
    for name, column in columns:
        # The user's names come first, and so keep their spelling.
        while name in frame:
            name += "_"
        frame[name] = column
    return pd.DataFrame(frame)


def _all_runs(analysis: Analysis) -> pd.DataFrame:
    """The runs of all problems, without the abscissae, which are the same in every row."""
    parts, heading = {}, "problem"
    for problem in analysis.problems:
        abscissae = {case.axis.output for case in analysis.cases if case.axis and case.problem is problem}
        parts[problem.title] = _runs(problem, abscissae)
    while any(heading in part for part in parts.values()):
        heading += "_"
    return _stacked(_led_by(part, **{heading: title}) for title, part in parts.items())


TABLES: dict[str, Builder] = {
    "results": _results,
    "runs": _all_runs,
    "references": _each_case(_reference),
    "medians": _each_case(robustness.medians),
    "spread": _each_case(robustness.spread),
    "chances": _each_case(robustness.chances),
    "cheapest": _each_case(robustness.cheapest),
    "comparisons": _each_case(robustness.comparisons),
    "sobol": _each_case(_sobol, dependent=False),
    "kucherenko": _each_case(_sobol, dependent=True),
    "groups": _each_case(expansions.group_table),
    "coefficients": _each_case(expansions.coefficients),
    "distribution": _each_case(lambda case: expansions.distribution(case.with_own_cache())),
    "pointwise": _each_case(_pointwise),
    "pointwise_sobol": _each_case(pointwise.indices, dependent=False),
    "pointwise_kucherenko": _each_case(pointwise.indices, dependent=True),
    "failures": _each_problem(failure_clusters),
}


def table(analysis: Analysis, name: str) -> pd.DataFrame:
    """The data frame with this name in `TABLES`. It is empty if the study has nothing to put in it."""
    return TABLES[choose(name, TABLES, "table", "table")](analysis)
