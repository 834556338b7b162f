"""Every table of an analysis, by name."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from harness.analysis import expansions, robustness
from harness.analysis.case import Case, StoredProblem
from harness.analysis.failure_clusters import failure_clusters, stored_runs
from harness.analysis.reading import Analysis
from harness.storage.runs import output_names
from harness.study.settings import choose
from harness.table import data_frame, result_rows

Builder = Callable[[Analysis], pd.DataFrame]


def _stacked(parts: Iterable[tuple[dict[str, str], pd.DataFrame]]) -> pd.DataFrame:
    """Each part under the names that say whose it is."""
    frames = [
        part.assign(**names)[list(dict.fromkeys([*names, *part.columns]))]
        for names, part in parts
        if len(part)
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def _each_case(build: Callable[[Case], pd.DataFrame]) -> Builder:
    return lambda analysis: _stacked(
        ({"problem": case.problem.title, "output": case.output}, build(case)) for case in analysis.cases
    )


def _each_problem(build: Callable[[StoredProblem], pd.DataFrame]) -> Builder:
    return lambda analysis: _stacked(({"problem": one.title}, build(one)) for one in analysis.problems)


def _cells(case: Case) -> pd.DataFrame:
    return case.rows[list(dict.fromkeys(["setting", "seed", *case.rows.columns]))].astype({"terms": "Int64"})


def _results(analysis: Analysis) -> pd.DataFrame:
    """A problem whose every cell failed has no case, and its rows still belong here."""
    answered = {case.problem for case in analysis.cases}
    parts = [_each_case(_cells)(analysis)]
    for problem in (one for one in analysis.problems if one not in answered):
        cells = [
            cell for source in analysis.sources for cell in source.cells if cell.problem is problem.entry
        ]
        if rows := result_rows(problem.records, cells, by_input=False):
            parts.append(data_frame(rows).assign(problem=problem.title))
    return _stacked(({}, part) for part in parts)


def _reference(case: Case) -> pd.DataFrame:
    if not (known := case.reference):
        return pd.DataFrame()
    values = {name: getattr(known, name) for name in ("mean", "mean_se", "std", "std_se", "source")}
    return pd.DataFrame([values | {"mean_error_unit": "std" if known.mean_is_zero else "mean"}])


def _sobol(case: Case) -> pd.DataFrame:
    return _stacked(({}, expansions.sobol_indices(case, title)) for title in case.fit_errors)


def _runs(problem: StoredProblem) -> pd.DataFrame:
    streams = dict(sorted(stored_runs(problem).items()))
    if not streams:
        return pd.DataFrame()
    names = output_names(list(streams.values()))
    parts = [runs.with_outputs(names) for runs in streams.values()]
    columns = [
        *zip(problem.entry.inputs, np.concatenate([runs.x for runs in parts]).T, strict=True),
        *((name, np.concatenate([runs.values[name] for runs in parts])) for name in names),
        ("stream", np.repeat([stream.name for stream in streams], [len(runs) for runs in parts])),
        ("index", np.concatenate([runs.index for runs in parts])),
        ("seconds", np.concatenate([runs.seconds for runs in parts])),
        ("failure", [runs.failures.get(index) for runs in parts for index in runs.index.tolist()]),
    ]
    table: dict[str, object] = {}
    for name, column in columns:
        # The user's names come first, and so keep their spelling.
        while name in table:
            name += "_"
        table[name] = column
    return pd.DataFrame(table)


def _all_runs(analysis: Analysis) -> pd.DataFrame:
    parts, heading = {problem.title: _runs(problem) for problem in analysis.problems}, "problem"
    while any(heading in part for part in parts.values()):
        heading += "_"
    return _stacked(({heading: title}, part) for title, part in parts.items())


TABLES: dict[str, Builder] = {
    "results": _results,
    "runs": _all_runs,
    "references": _each_case(_reference),
    "medians": _each_case(robustness.medians),
    "spread": _each_case(robustness.spread),
    "chances": _each_case(robustness.chances),
    "cheapest": _each_case(robustness.cheapest),
    "comparisons": _each_case(robustness.comparisons),
    "sobol": _each_case(_sobol),
    "coefficients": _each_case(expansions.coefficients),
    "distribution": _each_case(expansions.distribution),
    "failures": _each_problem(failure_clusters),
}


def table(analysis: Analysis, name: str) -> pd.DataFrame:
    """Empty where the study does not support it."""
    return TABLES[choose(name, TABLES, "table", "table")](analysis)
