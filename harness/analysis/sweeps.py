"""Solver settings, and the series that they form when the setting that buys runs is swept."""

from collections import Counter
from dataclasses import dataclass

from harness.study.plan import Plan, SolverEntry, titled
from solvers.catalog import SOLVERS, solver_type

_BUDGETS = ("budget", "samples", "b", "m", "sampling_ratio", "level", "initial")
"""The settings whose purpose is the number of runs."""


@dataclass(frozen=True, eq=False)
class Setting:
    """A solver with all its settings, on one design: what is repeated across seeds."""

    title: str
    solver: SolverEntry
    design: str
    series: str
    """Shared by the settings that differ only along `axis`."""
    axis: str | None
    swept: tuple[str, ...]
    """All that varies among the settings of its label."""

    @property
    def is_default(self) -> bool:
        """Whether its value along the axis is the solver's default, as the thesis' b = 5 and m = 2 are."""
        if self.axis is None or self.solver.method not in SOLVERS:
            return False
        field = solver_type(self.solver.method).model_fields.get(self.axis)
        return field is not None and field.default == self.solver.settings[self.axis]


def settings_of(plan: Plan) -> dict[tuple[str, str, str], Setting]:
    """By the solver's label and key, and the design."""
    families: dict[tuple[str, str, tuple[str, ...]], list[SolverEntry]] = {}
    for entry in plan.solvers:
        families.setdefault((entry.label, entry.method, tuple(entry.given)), []).append(entry)
    methods = Counter(label for label, _ in {family[:2] for family in families})
    settings = {}
    for (label, method, given), entries in families.items():
        swept = tuple(key for key in given if len({repr(entry.settings[key]) for entry in entries}) > 1)
        axis = next((key for key in _BUDGETS if key in swept), None)
        name = label if methods[label] == 1 else f"{label} ({method})"
        for entry in entries:
            values = {key: entry.settings[key] for key in given}
            fixed = {key: value for key, value in values.items() if key != axis}
            for design in plan.designs:
                suffix = f", {design}" * (len(plan.designs) > 1 and entry.seeded)
                series = titled(name, fixed) + suffix + f", by {axis}" * bool(axis)
                settings[label, entry.key, design] = Setting(
                    titled(name, values) + suffix, entry, design, series, axis, swept
                )
    return settings
