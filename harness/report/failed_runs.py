"""The section on failed runs and failed cells."""

from collections.abc import Iterator
from functools import partial

from harness.analysis.case import StoredProblem
from harness.analysis.failure_clusters import failure_clusters
from harness.analysis.failures import RunCount, failure_caveat, run_counts
from harness.analysis.reading import Analysis
from harness.analysis.references import NEGLIGIBLE_FAILURES
from harness.figures import plot_failures
from harness.report.blocks import MOST_CASES, Block, Chart, Heading, Listing, Paragraph, Table
from harness.report.words import cut_short, listed, number, percent
from harness.storage.records import FAILED
from harness.storage.unfinished import failed_outputs, unfinished_report
from harness.wording import counted

TITLE = "Failures"
_MOST_REASONS, _LONGEST_REASON = 8, 300
_FEW = 10


def _clusters(problem: StoredProblem, count: RunCount) -> Iterator[Block]:
    if (frame := failure_clusters(problem)).empty:
        return
    clustered, failures = frame[frame["clustered"]].head(4), int(frame["failed_runs"].iloc[0])
    if clustered.empty:
        doubt = ", though so few could hide a cluster" if failures < _FEW else ""
        yield Paragraph(f"The failures do not cluster in any one input{doubt}.")
        return
    places = [
        f"{where} of {name}" for name, where in zip(clustered["input"], clustered["where"], strict=True)
    ]
    rare = count.failed <= NEGLIGIBLE_FAILURES * count.runs
    effect = (
        "They are too rare to move the mean much, but the tail there is unknown."
        if rare
        else "The model is unknown there, which can bias the statistics."
    )
    yield Paragraph(f"The failures cluster at {listed(places)}. {effect}", not rare)
    first = clustered.iloc[0]
    span = f"{first['input']} from {number(first['lowest_failed'])} to {number(first['highest_failed'])}"
    caption = f"Failed runs have {span}. Of many runs, a sample is drawn."
    yield Chart(f"{problem.title} failures", caption, [[partial(plot_failures, problem=problem)]])


def _problem(analysis: Analysis, problem: StoredProblem, count: RunCount) -> Iterator[Block]:
    kinds = [
        case.has_expansion(title) for case in analysis.cases if case.problem is problem for title in case.fits
    ]
    share = f"{count.failed:,} of {counted(count.runs, 'stored run')}"
    yield Paragraph(f"{share} failed ({percent(count.failed / count.runs)}). {failure_caveat(kinds)}")
    reasons = count.reasons.most_common(_MOST_REASONS)
    columns = {
        "Reason": [cut_short(reason, _LONGEST_REASON) for reason, _ in reasons],
        "Runs": [f"{runs:,}" for _, runs in reasons],
    }
    rest = len(count.reasons) - len(reasons)
    note = f"runs.csv from pce export has {counted(rest, 'other reason')}." if rest else ""
    yield Table("Why they failed", columns, note)
    yield from _clusters(problem, count)


def blocks(analysis: Analysis) -> Iterator[Block]:
    counts = {id(source.records): run_counts(source.records) for source in analysis.sources}
    failing = {
        problem: count
        for problem in analysis.problems
        if (count := counts[id(problem.records)].get(problem.entry.key)) and count.failed
    }
    for problem, count in list(failing.items())[:MOST_CASES]:
        if len(analysis.problems) > 1:
            yield Heading(problem.title)
        yield from _problem(analysis, problem, count)
    if len(failing) > MOST_CASES:
        yield Paragraph(
            f"Runs failed in {counted(len(failing) - MOST_CASES, 'more problem')}; see pce status."
        )
    for source in analysis.sources:
        if reasons := "\n".join(failed_outputs(source.records, source.cells)):
            yield Listing("Outputs without a result", reasons, folded=False)
        if source.count(FAILED):
            reasons = unfinished_report(source.records, source.cells) or ""
            yield Listing("Cells without a result", reasons, folded=False)
