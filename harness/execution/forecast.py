"""What a study will cost, and the lines that say so before any run is paid for."""

from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto

import numpy as np

from harness.execution.resume import Resumption
from harness.reuse.matching import Match
from harness.storage.records import VALIDATION, StreamId, drawn_name
from harness.study.plan import Cell, GroupId, lineage
from harness.wording import counted, duration
from solvers.requests import Draw

_NAMED_CHANGES = 4


class Bound(Enum):
    FEWEST = auto()
    MOST = auto()


def most_runs(resumption: Resumption, cell: Cell) -> int:
    """The most successful runs that a cell can rest on."""
    study = resumption.study
    return study.solvers[cell.solver.key].most_runs(study.subjects[cell.group.problem].space)


def _stored_draws(resumption: Resumption, stream: StreamId, count: int) -> int:
    """How many of a drawn stream's first so many successes are stored."""
    runs = resumption.known_of(stream.owner).records.runs_of(stream)
    return int((runs.successes().index < count + len(runs.failures)).sum()) if runs else 0


def _need(resumption: Resumption, cell: Cell, bound: Bound) -> tuple[StreamId, int]:
    """The new runs of a cell, with an id that is the same for the cells which share them."""
    study, (problem, design, seed) = resumption.study, cell.group
    solver, space = study.solvers[cell.solver.key], study.subjects[problem].space
    first, runs = next(solver.solve(space)), solver.most_runs(space)
    known = resumption.known_of(StreamId(problem, cell.group.name))
    is_sure = (
        len(resumption.groups[cell.group]) == 1 and not known.records and "budget" in cell.solver.settings
    )
    if bound is Bound.FEWEST and (cell.solver.settings.get("tolerance") or not is_sure):
        runs = first.count if isinstance(first, Draw) else len(first.points)
    drawn = StreamId(problem, drawn_name(design, seed, first.count if isinstance(first, Draw) else 0))
    if not solver.chooses_points:
        return drawn, runs - _stored_draws(resumption, drawn, runs)
    own = StreamId(problem, lineage(solver))
    if not isinstance(first, Draw):
        return own, runs - len(known.recall().at(space.to_physical(first.points)) or ())
    chosen = [r for one, r in known.records.all_runs() if one.lineage == own.name and not one.is_spare]
    places = sum(int(one.index.max()) + 1 for one in chosen)
    # Its draws and its chosen batches take turns, so the stored batches tell how far it can draw for free.
    free = min(runs - places, max(2 * places, first.count))
    return own, runs - sum(map(len, chosen)) - _stored_draws(resumption, drawn, free)


def new_runs(resumption: Resumption, left: dict[GroupId, list[Cell]], bound: Bound = Bound.MOST) -> int:
    """The new runs that these cells need, apart from replacing failed runs."""
    needs: Counter[StreamId] = Counter()
    validation = resumption.study.plan.validation
    for group, cells in left.items():
        for cell in cells:
            if (group.problem, cell.solver.key) not in resumption.study.obstacles:
                stream, runs = _need(resumption, cell, bound)
                needs[stream] = max(runs, needs[stream])
                if (stream := StreamId(group.problem, VALIDATION)) not in needs:
                    needs[stream] = validation - _stored_draws(resumption, stream, validation)
    return sum(max(need, 0) for need in needs.values())


def _listed(phrases: Iterable[str]) -> str:
    first = list(phrases)
    rest = first[_NAMED_CHANGES:]
    return ", ".join(first[:_NAMED_CHANGES]) + (f", and {len(rest):,} more" if rest else "")


def _seconds_per_run(resumption: Resumption, match: Match) -> float:
    keys = [match.entry.key, *([match.earlier.key] if match.earlier else [])]
    stored = (resumption.matcher.records[key] for key in keys if key in resumption.matcher.records)
    seconds = [runs.seconds for records in stored for _, runs in records.all_runs()]
    return float(np.concatenate(seconds).mean()) if seconds else 0.0


def _line(resumption: Resumption, match: Match, left: dict[GroupId, list[Cell]], is_checked: bool) -> str:
    matcher, earlier = resumption.matcher, match.earlier
    reused, before = matcher.run_count(match.entry.key), matcher.run_count(earlier.key) if earlier else 0
    parts = [f"{_listed(match.changes)}." if match.changes else "Nothing is known to have changed."]
    if match.has_other_model and reused < before:
        parts.append(
            f"Its {counted(before, 'earlier run')} cannot be reused, but stay stored. If the change alters "
            "no result, stop and add --runs-still-hold."
        )
    elif (
        earlier
        and not reused
        and set(match.entry.readers.values()) - set(earlier.readers.values())
        and before
    ):
        parts.append(
            "The stored runs have not kept the files that the outputs need: see model.keep_megabytes."
        )
    if reused or not match.has_other_model:
        parts.append(f"Reused: {counted(reused, 'stored run')}.")
    count = new_runs(resumption, left)
    cost = f"To run: up to {count:,}" if count else "To run: no new run"
    if is_checked:
        why = (
            "as you declare that they hold" if match.is_declared else f"as {_listed(match.comparison.doubts)}"
        )
        cost += f", and one stored run again, {why}"
    if (seconds := (count + is_checked) * _seconds_per_run(resumption, match)) >= 1:
        cost += f" (about {duration(seconds)} one after another)"
    return " ".join([f"{match.entry.title}:", *parts, f"{cost}."])


def forecast(resumption: Resumption) -> list[tuple[str, bool]]:
    """For each problem that has changed, or has stored runs and work left: a line, and which of the two."""
    left: dict[str, dict[GroupId, list[Cell]]] = {}
    for group, cells in resumption.left().items():
        left.setdefault(group.problem, {})[group] = cells
    checked = {check.match.entry.key for check in resumption.checks}
    return [
        (_line(resumption, match, left.get(key, {}), key in checked), bool(match.changes))
        for key, match in resumption.matches.items()
        if match.changes or key in checked or (key in left and resumption.matcher.run_count(key))
    ]
