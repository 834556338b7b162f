"""Whether a solver can work on a problem, as far as that is known before any run."""

from harness.study.problem_section import Subject
from solvers.requests import Draw
from solvers.solver import Solver

MAX_STORED_VALUES = 200_000_000


def most_stored_runs(subject: Subject) -> int:
    return MAX_STORED_VALUES // (subject.space.dimension + 4)


def obstacle(subject: Subject, solver: Solver) -> str | None:
    try:
        solver.check(subject.space)
    except ValueError as error:
        return str(error)
    first = next(solver.solve(subject.space))
    if isinstance(first, Draw) and not (first.moments_only and subject.model.vectorised):
        most = most_stored_runs(subject)
        if first.count > most:
            hint = ", or vectorise the model" if first.moments_only else ""
            return (
                f"{first.count:,} runs are too many to store, and the limit is {most:,}. Lower samples{hint}"
            )
    return None
