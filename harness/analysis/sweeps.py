"""Solver settings, and the series that they form when the number of runs is swept."""

from collections import Counter
from dataclasses import dataclass

from harness.study.plan import Plan, SolverEntry, titled
from solvers.catalog import SOLVERS, solver_type

_BUDGET_KEYS = ("budget", "samples", "b", "m", "sampling_ratio", "level", "initial")
"""The solvers' keys that set the number of runs."""


@dataclass(frozen=True, eq=False)
class Setting:
    """A solver with all its settings, on one design: what is repeated across seeds."""

    title: str
    solver: SolverEntry
    design: str
    series: str
    """The name of its series: the settings that differ only in `budget_key`."""
    budget_key: str | None
    """The swept key that sets the number of runs, if there is one."""
    swept: tuple[str, ...]
    """All the keys that vary among the settings with its label."""

    @property
    def is_default(self) -> bool:
        """Whether `budget_key` has the solver's default value, such as b = 5 for OMP."""
        if self.budget_key is None or self.solver.method not in SOLVERS:
            return False
        field = solver_type(self.solver.method).model_fields.get(self.budget_key)
        return field is not None and field.default == self.solver.settings[self.budget_key]


def settings_of(plan: Plan) -> dict[tuple[str, str, str], Setting]:
    """A plan's settings, by the solver's label, the solver's key and the design."""
    families: dict[tuple[str, str, tuple[str, ...]], list[SolverEntry]] = {}
    for entry in plan.solvers:
        families.setdefault((entry.label, entry.method, tuple(entry.given)), []).append(entry)
    methods = Counter(label for label, _ in {family[:2] for family in families})
    settings = {}
    for (label, method, given), entries in families.items():
        swept = tuple(key for key in given if len({repr(entry.settings[key]) for entry in entries}) > 1)
        budget_key = next((key for key in _BUDGET_KEYS if key in swept), None)
        name = label if methods[label] == 1 else f"{label} ({method})"
        for entry in entries:
            values = {key: entry.settings[key] for key in given}
            fixed = {key: value for key, value in values.items() if key != budget_key}
            for design in plan.designs:
                suffix = f", {design}" if len(plan.designs) > 1 and entry.seeded else ""
                series = titled(name, fixed) + suffix + (f", by {budget_key}" if budget_key else "")
                settings[label, entry.key, design] = Setting(
                    titled(name, values) + suffix, entry, design, series, budget_key, swept
                )
    return settings
