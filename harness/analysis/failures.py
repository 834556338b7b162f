"""Failed runs: how many, why, and what they mean for the statistics."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.storage.records import Records


def failure_caveat(with_expansion: Iterable[bool]) -> str:
    """What failed runs mean for the statistics, given for each fit whether it is an expansion."""
    meanings = {
        True: "An expansion extrapolates over the region where runs fail.",
        False: "Monte Carlo describes only the region where runs succeed.",
    }
    return " ".join(meanings[kind] for kind in sorted(set(with_expansion), reverse=True))


@dataclass
class RunCount:
    """The number of a problem's runs, and of its failures."""

    runs: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    """The failures, counted by the first line of their message."""

    @property
    def failed(self) -> int:
        return self.reasons.total()

    def commonest(self, shown: int = 3) -> list[str]:
        """A line of text for each of the commonest reasons."""
        lines = [f"{count:,} × {reason}" for reason, count in self.reasons.most_common(shown)]
        rest = len(self.reasons) - shown
        return [*lines, f"and {rest:,} other reasons"] if rest > 0 else lines


def run_counts(records: Records) -> dict[str, RunCount]:
    """The counts of each problem, by its key. Monte Carlo's blocks are included."""
    counts: dict[str, RunCount] = {}
    for stream, runs in records.all_runs():
        count = counts.setdefault(stream.problem, RunCount())
        count.runs += len(runs)
        count.reasons.update(reason.partition("\n")[0] for reason in runs.failures.values())
    for stream, blocks in records.blocks.items():
        count = counts.setdefault(stream.problem, RunCount())
        for block in blocks.values():
            count.runs += block.stop - block.start
            count.reasons += Counter({block.first_failure.partition("\n")[0]: block.failed})
    return counts
