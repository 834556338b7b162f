"""From results folders to cases. Nothing is run or written, so a study may still be under way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from harness.analysis.case import Axis, Case, StoredProblem
from harness.analysis.goal import Goal
from harness.analysis.sweeps import Setting, settings_of
from harness.errors import BadInput
from harness.storage.records import DONE, FAILED, OutputResult, Records, StudyRecord
from harness.storage.result_rows import Row, data_frame, result_rows
from harness.storage.store import Store
from harness.study.plan import TABLE, Cell
from harness.study.settings import choose
from solvers.fields.abscissae import abscissae


@dataclass(frozen=True, eq=False)
class Source:
    """One results folder, with the cells of its current study."""

    folder: Path
    records: Records
    cells: list[Cell]

    @property
    def study(self) -> StudyRecord:
        return self.records.history[-1]

    @property
    def is_table(self) -> bool:
        """Whether the results are those of `pce fit` on a table of runs."""
        return self.study.plan.designs == [TABLE]

    def count(self, state: str) -> int:
        results = self.records.results
        return sum(cell.key in results and results[cell.key].state == state for cell in self.cells)

    @property
    def waiting(self) -> int:
        """The number of cells that have not ended."""
        return len(self.cells) - self.count(DONE) - self.count(FAILED)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The results of one or more folders, with a `Case` for each problem and output."""

    sources: list[Source]
    problems: list[StoredProblem]
    cases: list[Case]
    goal: Goal

    def __repr__(self) -> str:
        return f"Analysis({[case.title for case in self.cases]})"

    def case(self, problem: str | None = None, output: str | None = None) -> Case:
        """The case of a problem and an output. Either name may be left out where there is no choice."""
        cases = _of_output(self.cases, [output] if output else [])
        if problem:
            kept = _named([case.problem for case in cases], [problem])
            cases = [case for case in cases if case.problem in kept]
        if len(cases) != 1:
            titles = "; ".join(case.title for case in cases)
            raise BadInput(
                f"name the problem and the output, one of: {titles}" if cases else "no cell is done"
            )
        return cases[0]


def _named(problems: list[StoredProblem], names: Sequence[str]) -> list[StoredProblem]:
    """The problems with these titles, or labels for all those of a sweep. Without names, all problems."""
    known = dict.fromkeys(name for one in problems for name in (one.title, one.entry.label))
    wanted = {choose(name, known, "problem", "problem") for name in names}
    return [one for one in problems if not wanted or {one.title, one.entry.label} & wanted]


def _of_output(cases: list[Case], names: Iterable[str]) -> list[Case]:
    known = dict.fromkeys(case.output for case in cases)
    wanted = {choose(name, known, "output", "output") for name in names}
    return [case for case in cases if not wanted or case.output in wanted]


def _cases(problem: StoredProblem, cells: list[tuple[Cell, Setting]], goal: Goal) -> list[Case]:
    rows: dict[str | None, list[Row]] = {}
    fits: dict[str, dict[str, dict[int, OutputResult]]] = {}
    settings = {}
    for cell, setting in cells:
        for row in result_rows(problem.records, [cell], by_input=False):
            rows.setdefault(row["output"], []).append(
                row | {"problem": problem.title, "setting": setting.title}
            )
            settings[setting.title] = setting
        for fit in problem.records.results[cell.key].outputs if problem.records.is_done(cell.key) else ():
            fits.setdefault(fit.name, {}).setdefault(setting.title, {})[cell.group.seed] = fit
    cases = []
    for output, found in fits.items():
        # A failed cell has no outputs, and counts against each of them.
        frame = data_frame(rows[output] + [row | {"output": output} for row in rows.get(None, [])])
        ended = set(frame["setting"])
        own = {title: setting for title, setting in settings.items() if title in ended}
        cases.append(Case(problem, output, frame.astype({"terms": float}), found, own, goal))
    return _with_axes(cases)


def _with_axes(cases: list[Case]) -> list[Case]:
    """Give each field its axis, and drop the outputs that are only the abscissa of another."""
    fits = {case.output: next(iter(next(iter(case.fits.values())).values())) for case in cases}
    centres = {name: fit.field.centre for name, fit in fits.items() if fit.field}
    found = abscissae(centres, {case.output for case in cases if case.output in centres and case.is_constant})
    for case in cases:
        if name := found.get(case.output):
            case.axis = Axis(
                centres[name],
                case.problem.entry.shown.full("output", name).removeprefix(f"{case.output}."),
                name,
            )
        elif case.output in centres:
            case.axis = Axis(np.arange(len(centres[case.output]), dtype=float))
    return [case for case in cases if case.output not in found.values()]


def _problems(sources: list[Source]) -> dict[StoredProblem, list[tuple[Cell, Setting]]]:
    """Each problem's cells, with their settings. A title that an earlier study has is numbered."""
    found: dict[StoredProblem, list[tuple[Cell, Setting]]] = {}
    titles: set[str] = set()
    for number, source in enumerate(sources, 1):
        plan = source.study.plan
        settings = settings_of(plan)
        own = {}
        for entry in plan.problems:
            title = f"{entry.title} (study {number})" if entry.title in titles else entry.title
            own[id(entry)] = StoredProblem(title, entry, source.records)
        titles |= {problem.title for problem in own.values()}
        found |= {problem: [] for problem in own.values()}
        for cell in source.cells:
            setting = settings[cell.solver.label, cell.solver.key, cell.group.design]
            found[own[id(cell.problem)]].append((cell, setting))
    return found


def analyse(
    *folders: str | PathLike[str],
    goal: Goal | None = None,
    reference: str | None = None,
    problems: Sequence[str] = (),
    outputs: Sequence[str] = (),
) -> Analysis:
    """Read the current study of each results folder.

    Args:
        folders: The results folders.
        goal: The accuracy to judge by. The default is 1% on 90% of seeds.
        reference: The label or title of a solver to measure errors against, in place of stored values.
        problems: Keep only the problems with these titles or labels.
        outputs: Keep only these outputs.

    Raises:
        BadInput: A folder holds no results, a name is unknown, or no result has the goal's error.
    """
    if not folders:
        raise BadInput("give at least one results folder")
    goal, sources = goal or Goal(), []
    for folder in dict.fromkeys(Store(Path(folder)).folder for folder in folders):
        records = Store(folder).read_study()
        sources.append(Source(folder, records, list(records.history[-1].plan.cells())))
    cells = _problems(sources)
    kept = _named(list(cells), problems)
    cases = [case for problem in kept for case in _cases(problem, cells[problem], goal)]
    if cases:
        cases = _of_output(cases, outputs)
        if unknown := goal.thresholds.keys() - {"", *(case.output for case in cases)}:
            raise BadInput(f"a threshold is given for {min(unknown)!r}, which is not one of the outputs")
    if reference is not None:
        solvers = [setting for problem in kept for _, setting in cells[problem]]
        names = dict.fromkeys([*(one.solver.label for one in solvers), *(one.title for one in solvers)])
        reference = choose(reference, names, "solver", "reference")
    for case in cases:
        case.measure_errors(reference)
    if goal.error and cases and not any(case.criterion for case in cases):
        needs = {"true_error": "validation runs", "cv_error": "an expansion"}
        need = needs.get(goal.error, "a reference for it")
        raise BadInput(f"no result has a {goal.error}, which takes {need}")
    return Analysis(sources, kept, cases, goal)
