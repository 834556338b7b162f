"""The section that says what was run, and with what."""

import json
from collections.abc import Iterator

from harness.analysis.case import StoredProblem
from harness.analysis.reading import Analysis, Source
from harness.failures import run_counts
from harness.report.blocks import MOST_CASES, Block, Heading, Listing, Table
from harness.storage.records import DONE

TITLE = "Provenance"
_LONGEST_STUDY = 100_000
_MOST_INPUTS = 100


def _study(source: Source) -> Table:
    study, plan, counts = source.study, source.study.plan, run_counts(source.records)
    runs = sum(counts[key].runs for key in {entry.key for entry in plan.problems} if key in counts)
    facts = {
        "Study file": study.path,
        "Started": study.started,
        "Cells done": f"{source.count(DONE):,} of {len(source.cells):,}",
        "Seeds": f"{len(plan.seeds):,}",
        "Design": ", ".join(plan.designs),
        "Validation runs per problem": f"{plan.validation:,}",
        "Model runs stored": f"{runs:,}",
        "Versions": ", ".join(
            f"{name} {version}" for name, version in json.loads(study.versions_json).items()
        ),
    }
    return Table("The study", {"Item": list(facts), "Value": list(facts.values())}, words=2)


def _inputs(problem: StoredProblem) -> Table:
    inputs = list(problem.entry.inputs.items())
    shown = inputs[:_MOST_INPUTS]
    columns = {
        "Input": [name for name, _ in shown],
        "Distribution": [str(table["distribution"]) for _, table in shown],
        "Parameters": [
            ", ".join(f"{key} {value}" for key, value in table.items() if key != "distribution")
            for _, table in shown
        ],
    }
    note = f"These are the first of {len(inputs):,} inputs. " * (len(inputs) > len(shown))
    note += f"The key of the model and its inputs is {problem.entry.key}."
    return Table(f"Inputs of {problem.title}", columns, note, words=3, folded=True)


def blocks(analysis: Analysis) -> Iterator[Block]:
    for source in analysis.sources:
        yield from [Heading(source.study.path)] * (len(analysis.sources) > 1)
        yield _study(source)
        yield from map(
            _inputs, [one for one in analysis.problems if one.records is source.records][:MOST_CASES]
        )
        text = source.study.text
        yield Listing("The study file", text[:_LONGEST_STUDY] + "\n…" * (len(text) > _LONGEST_STUDY))
