"""Checking a solve by its log, since OpenFOAM exits with status 0 from many that failed."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from problems.external.outputs import compiled
from problems.external.process import last_text, log_tails
from problems.model import RunFailed

CONVERGED = r"solution converged in"
STOPPED = "Stopping calculation"
"""What runTimeControl prints when it ends a solve."""
_RESIDUAL = re.compile(r"Solving for (\S+), Initial residual = ([^,]+), Final residual = ([^,]+),")
_TIME = re.compile(r"^Time = ([-+.\de]+)", re.MULTILINE)
# Plotting scripts borrow the words to say that gnuplot is missing.
_FATAL = re.compile(r"FOAM FATAL (?:IO )?ERROR(?!.*gnuplot)[^\n]*\n\s*(?:\[\d+\]\s*)*([^\n]*)")
_FLOATING_POINT = re.compile(r"sigFpe::sigHandler|killed by SIGFPE|Floating point exception(?! trapping)")
_END = re.compile(r"^End\s*$", re.MULTILINE)
_NOT_FINITE = "diverged: the solution is not finite"
_END_BYTES = 65_536
_SMALL_RESIDUAL = 1e-5
"""Without residualControl, initial residuals under this say that a solve has converged."""


def logs_of(folder: Path) -> list[Path]:
    """The logs of a case, oldest first. They include a user's script's own, which may hide an exit status."""
    found = {path for pattern in ("log", "log.*", "*.log") for path in folder.glob(pattern) if path.is_file()}
    return sorted(found, key=lambda path: (path.stat().st_mtime_ns, path.name))


def has_complaint(folder: Path) -> bool:
    """Whether any log has a fatal error, even one that a function object turned into a warning."""
    return any(_FATAL.search(log.read_text(errors="replace")) for log in logs_of(folder))


def raise_any_crash(folder: Path, failure: str = "") -> None:
    """Raise `RunFailed` with the cause, if a log or the message `failure` shows that OpenFOAM crashed."""
    for log in logs_of(folder):
        end = last_text(log, _END_BYTES)
        # A function object's fatal error is only a warning to the solver, which goes on.
        if (fatal := _FATAL.findall(end)) and not _END.search(end):
            diverged = re.search(r"'-?(nan|inf)'", fatal[-1])
            cause = _NOT_FINITE if diverged else f"OpenFOAM stopped: {fatal[-1]}"
            raise RunFailed(f"{cause.strip()[:200]}{log_tails(log)}")
        if _FLOATING_POINT.search(end):
            raise RunFailed(f"diverged: floating point exception{log_tails(log)}")
    if _FLOATING_POINT.search(summary := failure.partition("\n")[0]):
        raise RunFailed(f"diverged: floating point exception{failure.removeprefix(summary)}")


@dataclass(frozen=True)
class Solve:
    """The end of the last log in which a solver iterates."""

    log: Path
    end: str

    @classmethod
    def checked(cls, folder: Path, is_needed: bool) -> Self | None:
        """Find the solve in a case's logs, and check that it finished with finite residuals.

        Returns:
            None if no log shows a solve, and none `is_needed`.

        Raises:
            RunFailed: If the solve diverged or stopped early.
        """
        ends = [cls(log, last_text(log, _END_BYTES)) for log in logs_of(folder)]
        solves = [one for one in ends if _TIME.search(one.end) and _RESIDUAL.search(one.end)]
        # Post-processing may solve for a wall distance, and a few solvers print no ExecutionTime.
        for solve in ([one for one in solves if "ExecutionTime" in one.end] or solves)[-1:]:
            solve._check()
            return solve
        if is_needed:
            tails = log_tails(*logs_of(folder)[-1:])
            raise RunFailed(f"no log shows a solve. A script must print it, or write it to log.NAME{tails}")
        return None

    @property
    def last_time(self) -> float:
        return float(_TIME.findall(self.end)[-1])

    def _last_residuals(self) -> list[tuple[str, str, str]]:
        """The variable, initial residual and final residual of each linear solve in the last iteration."""
        start = self.end.rfind("\nTime = ", 0, self.end.rfind("Solving for")) + 1
        return _RESIDUAL.findall(self.end, start)

    def solved_fields(self) -> set[str]:
        """The names that the files of the solved variables may have: U for Ux, and T for an energy."""
        names = {name for name, *_ in self._last_residuals()}
        vectors = {re.sub("[xyz]{1,2}$", "", name) for name in names}
        return names | vectors | ({"T"} if names & {"h", "e"} else set())

    def _check(self) -> None:
        residuals = self._last_residuals()
        if any(re.search("nan|inf", first + last, re.IGNORECASE) for _, first, last in residuals):
            raise RunFailed(f"{_NOT_FINITE}{log_tails(self.log)}")
        if not _END.search(self.end):
            raise RunFailed(f"the solver stopped before its end{log_tails(self.log)}")

    def has_converged(self, pattern: str, has_residual_control: bool) -> bool:
        """Whether the log matches the pattern or, if nothing controls them, its residuals are small."""
        if pattern == CONVERGED and not has_residual_control:
            return all(float(first) < _SMALL_RESIDUAL for _, first, _ in self._last_residuals())
        return bool(compiled(pattern).search(self.end))

    def unconverged(self, detail: str = "") -> RunFailed:
        """The failure of a solve that has not converged."""
        first = {name: value for name, value, _ in reversed(self._last_residuals())}
        listed = ", ".join(f"{name} {value}" for name, value in reversed(first.items()))
        return RunFailed(
            f"not converged after {self.last_time:g} iterations\n"
            f"Last residuals: {listed}. {detail}Raise endTime, or see model.converged{log_tails(self.log)}"
        )
