"""Reading a study file, and checking all of it before any model runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from harness.errors import BadInput
from harness.study.feasibility import most_stored_runs, obstacle
from harness.study.plan import Plan, ProblemEntry, SolverEntry
from harness.study.problem_section import Subject, read_problem
from harness.study.settings import MAX_SWEEP, build, choose, sweep, table_at, take
from harness.study.slurm_section import SlurmSettings
from harness.study.toml_file import read_toml
from problems.model import Settings
from solvers.catalog import DEFAULT_SOLVER, SOLVERS, solver_type
from solvers.inputs.designs import DESIGNS
from solvers.regression.solver import MAX_SAMPLES
from solvers.solver import Solver

MAX_CELLS = 1_000_000
MAX_INPUTS_IN_ALL = 50_000


class _StudyFile(Settings):
    seeds: PositiveInt | list[NonNegativeInt] = 1
    design: str | list[str] = "sobol"
    validation: int = Field(0, ge=0, le=MAX_SAMPLES)
    problem: Any = None
    solver: Any = None
    slurm: SlurmSettings = SlurmSettings()


@dataclass(frozen=True)
class Study:
    """A checked study file: its text, its plan, and the objects that run it."""

    path: Path
    text: str
    plan: Plan
    subjects: dict[str, Subject]
    """By the problem's key."""
    solvers: dict[str, Solver]
    """By the solver's key."""
    obstacles: dict[tuple[str, str], str]
    """Why a solver cannot work on a problem, by the keys of the problem and the solver."""
    slurm: SlurmSettings


def _sections(value: object, name: str, path: Path) -> Iterator[tuple[object, str]]:
    """Each [[name]] section, with its place for error messages."""
    sections = value if isinstance(value, list) else [value]
    for number, section in enumerate(sections, 1):
        yield section, f"{path}, [[{name}]]" + (f" {number}" if len(sections) > 1 else "")


def read_solver(section: object, place: str) -> Iterator[tuple[SolverEntry, Solver]]:
    """Each solver of a [[solver]] section, as it is stored and as it is run. Lists make a sweep."""
    name, rest = take(table_at(section, place), "name")
    label, rest = take(rest, "label")
    for one in name if isinstance(name, list) and name else [DEFAULT_SOLVER if name is None else name]:
        method = choose(one, SOLVERS, "solver", place)
        for solver in sweep(solver_type(method), rest, f"{place} ({label or method})"):
            settings = solver.model_dump(mode="json")
            given = [key for key in settings if key in solver.model_fields_set and settings[key] is not None]
            entry = SolverEntry(str(label or method), method, solver.version, settings, given, solver.seeded)
            yield entry, solver


def _read_solvers(sections: object, path: Path) -> list[tuple[SolverEntry, Solver]]:
    found = chain.from_iterable(starmap(read_solver, _sections(sections, "solver", path)))
    if len(solvers := list(islice(found, MAX_SWEEP + 1))) > MAX_SWEEP:
        raise BadInput(f"{path} has over {MAX_SWEEP:,} solver settings, which is the limit. Split the study")
    return solvers


def _read_problems(sections: object, validation: int, path: Path) -> Iterator[tuple[ProblemEntry, Subject]]:
    inputs = 0
    for section, place in _sections(sections, "problem", path):
        for entry, subject in read_problem(section, path.resolve().parent, place):
            if (inputs := inputs + len(entry.inputs)) > MAX_INPUTS_IN_ALL:
                raise BadInput(
                    f"{place}: the problems have over {MAX_INPUTS_IN_ALL:,} inputs in all, which is the "
                    "limit. Split the study"
                )
            if validation > (most := most_stored_runs(subject)):
                raise BadInput(
                    f"{path}, validation: {validation:,} runs of {entry.title} are too many to store, and "
                    f"the limit is {most:,}"
                )
            yield entry, subject


def _distinct_problems(found: list[tuple[ProblemEntry, Subject]], path: Path) -> list[ProblemEntry]:
    by_title: dict[str, ProblemEntry] = {}
    for entry, _ in found:
        if by_title.setdefault(entry.title, entry).key != entry.key:
            raise BadInput(f"{path}: two different problems are called {entry.title!r}. Give each a label")
    return list(by_title.values())


def read_study(path: Path) -> Study:
    """Read and check a study file. No model is run.

    Raises:
        BadInput: The file has a mistake, or none of its solvers can work on any of its problems.
    """
    text, data = read_toml(path)
    try:
        top = build(_StudyFile, data, "")
    except BadInput as error:
        # With an empty place, the message starts with ".key: " or with ": ".
        raise BadInput(str(path) + re.sub(r"^\.", ", ", str(error))) from None
    if not top.problem:
        raise BadInput(
            f'{path} has no [[problem]] section. The shortest is [[problem]] and name = "ishigami"'
        )
    names = [top.design] if isinstance(top.design, str) else top.design
    designs = list(dict.fromkeys(choose(name, DESIGNS, "design", f"{path}, design") for name in names))
    seeds = range(min(top.seeds, 10**18)) if isinstance(top.seeds, int) else list(dict.fromkeys(top.seeds))
    if not (designs and seeds):
        raise BadInput(f"{path}, {'seeds' if designs else 'design'}: the list is empty")
    if isinstance(seeds, list) and max(seeds) >= 2**63:
        raise BadInput(f"{path}, seeds: a seed must be under 2⁶³")
    if top.validation == 1:
        raise BadInput(f"{path}, validation: it is a number of runs, and an error takes at least 2")

    solvers = _read_solvers(top.solver or {}, path)
    solver_entries = list({(entry.label, entry.key): entry for entry, _ in solvers}.values())
    problems = list(_read_problems(top.problem, top.validation, path))
    problem_entries = _distinct_problems(problems, path)
    if (cells := len(problem_entries) * len(solver_entries) * len(designs) * len(seeds)) > MAX_CELLS:
        raise BadInput(f"{path} has {cells:,} cells, and the limit is {MAX_CELLS:,}. Split the study")

    subjects: dict[str, Subject] = {}
    for entry, subject in problems:
        if subjects.setdefault(entry.key, subject).further_outputs.describe() != entry.further_outputs:
            raise BadInput(
                f"{path}: {entry.title} differs from another problem only in `derived` or `outputs`. Join "
                "the two"
            )
    by_key = {entry.key: solver for entry, solver in solvers}
    obstacles = {
        (subject.key, key): reason
        for subject in subjects.values()
        for key, solver in by_key.items()
        if (reason := obstacle(subject, solver))
    }
    if len(obstacles) == len(subjects) * len(by_key):
        problem, solver = problem_entries[0], solver_entries[0]
        reason = obstacles[problem.key, solver.key]
        raise BadInput(f"{path}: {solver.title} cannot run on {problem.title}: {reason}")
    plan = Plan(problem_entries, solver_entries, designs, list(seeds), top.validation)
    return Study(path, text, plan, subjects, by_key, obstacles, top.slurm)
