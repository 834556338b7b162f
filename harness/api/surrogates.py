"""Surrogates that outlive their model: read from a results folder, or from a file of their own."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import overload

from harness.errors import BadInput
from harness.storage import surrogate_file
from harness.storage.records import Records
from harness.storage.results import restored
from harness.storage.store import Store
from harness.study.input_section import space_of
from harness.study.plan import ProblemEntry
from harness.study.settings import choose
from solvers.fields.result import AnyResult
from solvers.result import BaseResult

type Location = str | PathLike[str]


def _problem(records: Records, name: str | None, path: Path) -> ProblemEntry:
    """By title, or by a label that only one has."""
    entries = records.history[-1].plan.problems
    if name is not None:
        known = dict.fromkeys(word for entry in entries for word in (entry.title, entry.label))
        name = choose(name, known, "problem", str(path))
        entries = [one for one in entries if one.title == name] or [
            one for one in entries if one.label == name
        ]
    if len(entries) > 1:
        titles = "; ".join(entry.title for entry in entries)
        raise BadInput(f"{path} holds several problems. Name the problem, one of: {titles}")
    return entries[0]


def _chosen(path: Path, entry: ProblemEntry, solver: str | None, seed: int | None) -> dict[str, AnyResult]:
    """For each output, the fit that the report features, among those that the caller allows."""
    from harness.analysis import analyse

    results = {}
    for case in analyse(path, problems=[entry.title]).cases:
        if case.problem.title != entry.title:
            continue
        titles = list(case.fits)
        if solver is not None:
            labels = [case.settings[title].solver.label for title in titles]
            name = choose(solver, dict.fromkeys([*titles, *labels]), "solver", str(path))
            titles = (
                [name] if name in titles else [t for t in titles if case.settings[t].solver.label == name]
            )
        setting = replace(case, fits={title: case.fits[title] for title in titles}).best_fit or titles[0]
        own_seed = case.typical_seed(setting) if seed is None else seed
        result, note = (
            case.result(setting, own_seed),
            f"Of the study's fits, this is that of {setting} with seed {own_seed}",
        )
        results[case.output] = replace(result, notes=[*result.notes, note])
    return results


def load_surrogates(
    path: Location, problem: str | None = None, solver: str | None = None, seed: int | None = None
) -> dict[str, AnyResult]:
    """As `load_surrogate`, but always by output name."""
    path = Path(path).expanduser()
    if not path.exists():
        raise BadInput(f"{path} does not exist. Give a results folder, or a file from save_surrogate")
    if path.is_file() and path.name != "results.h5":
        if (problem, solver, seed) != (None, None, None):
            raise BadInput(f"{path} is a saved surrogate, so there is no problem, solver or seed to choose")
        return surrogate_file.read(path)
    records = Store(path).read_study()
    entry = _problem(records, problem, path)
    cells = {cell.key for cell in records.history[-1].plan.cells() if cell.problem is entry}
    done = [records.results[cell] for cell in cells if records.is_done(cell)]
    fitted = [cell for cell in done if all(output.expansion for output in cell.outputs)]
    if not fitted:
        cause = "Monte Carlo builds none" if done else "no cell is done. See `pce status`"
        raise BadInput(f"{path} holds no surrogate of {entry.title}: {cause}")
    if len(cells) > 1 or solver is not None or seed is not None:
        return _chosen(path, entry, solver, seed)
    space = space_of(entry)
    return {output.name: restored(space, fitted[0], output) for output in fitted[0].outputs}


@overload
def load_surrogate(
    path: Location,
    output: str,
    *,
    problem: str | None = ...,
    solver: str | None = ...,
    seed: int | None = ...,
) -> AnyResult: ...
@overload
def load_surrogate(
    path: Location,
    output: None = ...,
    *,
    problem: str | None = ...,
    solver: str | None = ...,
    seed: int | None = ...,
) -> AnyResult | dict[str, AnyResult]: ...
def load_surrogate(
    path: Location,
    output: str | None = None,
    *,
    problem: str | None = None,
    solver: str | None = None,
    seed: int | None = None,
) -> AnyResult | dict[str, AnyResult]:
    """The `Result` in a results folder or a saved file, or a dict of them for several outputs.

    Of several solvers, the default is the one that predicts best, and of several seeds the one with the
    median `cv_error`. `solver` is a label, or a setting's title such as "omp b=3".
    """
    results = load_surrogates(path, problem, solver, seed)
    if output is not None:
        return results[choose(output, results, "output", str(path))]
    return results if len(results) > 1 else next(iter(results.values()))


def save_surrogate(result: AnyResult | Mapping[str, AnyResult], path: Location) -> None:
    """Write a `Result`, or a dict of them by output name, to one HDF5 file for `load_surrogate`.

    A lone result is named y. This cross-validates, unless that was done, so that the intervals are kept.
    """
    results = (
        {str(name): one for name, one in result.items()} if isinstance(result, Mapping) else {"y": result}
    )
    if not results or not all(name and isinstance(one, BaseResult) for name, one in results.items()):
        raise BadInput(
            "give a result of fit, propagate or load_surrogate, or a dict of them by name; then a path"
        )
    if any(one.expansion is None for one in results.values()):
        raise BadInput("Monte Carlo builds no surrogate to save. Use another solver")
    surrogate_file.write(results, Path(path).expanduser())
