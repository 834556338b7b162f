"""The section that says what was run, and with what."""

import json
from collections.abc import Iterator

from harness.analysis.case import StoredProblem
from harness.analysis.failures import run_counts
from harness.analysis.reading import Analysis, Source
from harness.report.blocks import MOST_CASES, Block, Heading, Listing, Table
from harness.report.words import cut_short, number
from harness.storage.records import DONE
from solvers.inputs.declared_correlation import pairs

TITLE = "Provenance"
_LONGEST_STUDY = 100_000
_MOST_INPUTS, _MOST_VALUES = 100, 8


def _study(source: Source) -> Table:
    study, plan, counts = source.study, source.study.plan, run_counts(source.records)
    runs = sum(counts[key].runs for key in {entry.key for entry in plan.problems} if key in counts)
    of_a_study = {
        "Study file": study.path,
        "Started": study.started,
        "Cells done": f"{source.count(DONE):,} of {len(source.cells):,}",
        "Seeds": f"{len(plan.seeds):,}",
        "Design": ", ".join(plan.designs),
        "Validation runs per problem": f"{plan.validation:,}",
        "Model runs stored": f"{runs:,}",
    }
    if reused := max(
        (source.records.results[c.key].reused_runs for c in source.cells if source.records.is_done(c.key)),
        default=0,
    ):
        of_a_study["Runs reused from its earlier forms"] = f"up to {reused:,} in a cell"
    of_a_table = {"Table": study.path, "Fitted": study.started, "Rows stored": f"{runs:,}"}
    title, facts = ("The runs", of_a_table) if source.is_table else ("The study", of_a_study)
    facts["Versions"] = ", ".join(map(" ".join, json.loads(study.versions_json).items()))
    return Table(title, {"Item": list(facts), "Value": list(facts.values())}, words=2)


def _parameter(key: str, value: object) -> str:
    if isinstance(value, list | tuple) and len(value) > _MOST_VALUES:
        if isinstance(value[0], str):
            return f"{len(value):,} words"
        return f"{len(value):,} {key} from {number(min(value))} to {number(max(value))}"
    return f"{key} {value}"


def _correlations(problem: StoredProblem) -> Table:
    every = pairs(problem.entry.correlation, list(problem.entry.inputs))
    shown = sorted(every, key=lambda pair: -abs(pair.value))[:_MOST_INPUTS]
    columns = {
        "Input": [pair.first for pair in shown],
        "With": [pair.second for pair in shown],
        "Kind": [pair.kind.capitalize() for pair in shown],
        "Correlation": [number(pair.value, 6) for pair in shown],
    }
    note = f"These are the strongest of {len(every):,}. " if len(every) > len(shown) else ""
    note += "A Gaussian copula joins the inputs. Pairs that were not declared are uncorrelated."
    return Table(f"Correlations of {problem.title}", columns, note, words=3, folded=len(shown) > _MOST_VALUES)


def _inputs(problem: StoredProblem) -> Table:
    inputs = list(problem.entry.inputs.items())
    shown = inputs[:_MOST_INPUTS]
    columns = {
        "Input": [name for name, _ in shown],
        "Label": [problem.entry.captions.get(f"input {name}", {}).get("label", "") for name, _ in shown],
        "Unit": [problem.entry.shown.unit("input", name) or "" for name, _ in shown],
        "Distribution": [str(section["distribution"]) for _, section in shown],
        "Parameters": [
            ", ".join(_parameter(key, value) for key, value in section.items() if key != "distribution")
            for _, section in shown
        ],
    }
    note = f"These are the first of {len(inputs):,} inputs. " if len(inputs) > len(shown) else ""
    for name, text in problem.entry.further_outputs.get("expressions", {}).items():
        note += f"{name} = {text}. "
    if constants := problem.entry.constants:
        note += f"Held constant: {', '.join(f'{name} = {value}' for name, value in constants.items())}. "
    note += f"The key of the runs is {problem.entry.key}."
    return Table(f"Inputs of {problem.title}", columns, note, words=5, folded=True)


def blocks(analysis: Analysis) -> Iterator[Block]:
    for source in analysis.sources:
        if len(analysis.sources) > 1:
            yield Heading(source.study.path)
        yield _study(source)
        for problem in [one for one in analysis.problems if one.records is source.records][:MOST_CASES]:
            yield _inputs(problem)
            if problem.entry.correlation:
                yield _correlations(problem)
        text, title = source.study.text, "The inputs file" if source.is_table else "The study file"
        yield Listing(title, cut_short(text, _LONGEST_STUDY, "\n…"))
