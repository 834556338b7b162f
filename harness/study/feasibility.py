"""Whether a solver can work on a problem, as far as that is known before any run."""

from harness.study.problem_section import Subject
from solvers.requests import Draw
from solvers.solver import Solver

MAX_STORED_VALUES = 200_000_000


def most_stored_runs(subject: Subject) -> int:
    """The most runs of a problem that one stream may store. A run takes its inputs and about four numbers."""
    return MAX_STORED_VALUES // (subject.space.dimension + 4)


def obstacle(subject: Subject, solver: Solver) -> str | None:
    """Why the solver cannot work on the problem, or None if nothing is known against it."""
    try:
        solver.check(subject.space)
    except ValueError as error:
        return str(error)
    first = next(solver.solve(subject.space))
    if not isinstance(first, Draw) or (first.moments_only and subject.model.vectorised):
        return None
    if first.count > (most := most_stored_runs(subject)):
        hint = ", or vectorise the model" if first.moments_only else ""
        return f"{first.count:,} runs are too many to store, and the limit is {most:,}. Lower samples{hint}"
    return None
