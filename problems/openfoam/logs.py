"""Checking a solve by its log, since OpenFOAM exits with status 0 from many that failed."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from problems.external.outputs import compiled
from problems.external.process import last_text, log_tails
from problems.model import RunFailed

CONVERGED = r"solution converged in"
_RESIDUAL = re.compile(r"Solving for (\S+), Initial residual = ([^,]+), Final residual = ([^,]+),")
_TIME = re.compile(r"^Time = ([-+.\de]+)", re.MULTILINE)
_FATAL = re.compile(r"FOAM FATAL (?:IO )?ERROR[^\n]*\n\s*(?:\[\d+\]\s*)*([^\n]*)")
_FLOATING_POINT = re.compile(r"sigFpe::sigHandler|killed by SIGFPE|Floating point exception(?! trapping)")
_END = re.compile(r"^End\s*$", re.MULTILINE)
_NOT_FINITE = "diverged: the solution is not finite"
_END_BYTES = 65_536


def _logs(folder: Path) -> list[Path]:
    """The logs of a case, oldest first. They include a user's script's own, which may hide an exit status."""
    found = {path for pattern in ("log", "log.*", "*.log") for path in folder.glob(pattern) if path.is_file()}
    return sorted(found, key=lambda path: (path.stat().st_mtime_ns, path.name))


def raise_any_crash(folder: Path, failure: str = "") -> None:
    """Raise `RunFailed` with the cause, if a log or the message `failure` shows that OpenFOAM crashed."""
    for log in _logs(folder):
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
    def checked(cls, folder: Path, converged: str | None) -> Self | None:
        """Find the solve in a case's logs, and check that it finished with finite residuals.

        Args:
            converged: A pattern that the log must match, or None to ask for no convergence.

        Returns:
            None if no log shows a solve and no convergence is asked for.

        Raises:
            RunFailed: If the solve diverged, stopped early or did not converge.
        """
        ends = [(log, last_text(log, _END_BYTES)) for log in _logs(folder)]
        solves = [cls(log, end) for log, end in ends if _TIME.search(end) and "ExecutionTime" in end]
        for solve in reversed(solves):
            if _RESIDUAL.search(solve.end):
                solve._check(converged)
                return solve
        if converged:
            tails = log_tails(*_logs(folder)[-1:])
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

    def _check(self, converged: str | None) -> None:
        residuals = self._last_residuals()
        if any(re.search("nan|inf", first + last, re.IGNORECASE) for _, first, last in residuals):
            raise RunFailed(f"{_NOT_FINITE}{log_tails(self.log)}")
        if not _END.search(self.end):
            raise RunFailed(f"the solver stopped before its end{log_tails(self.log)}")
        if converged and not compiled(converged).search(self.end):
            first = {name: value for name, value, _ in reversed(residuals)}
            listed = ", ".join(f"{name} {value}" for name, value in reversed(first.items()))
            raise RunFailed(
                f"not converged after {self.last_time:g} iterations\n"
                f"Last residuals: {listed}. Raise endTime, or see model.converged{log_tails(self.log)}"
            )
