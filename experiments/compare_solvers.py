"""The true errors of a study's solvers on built-in problems, as a table and against the number of runs.

.venv/bin/python experiments/compare_solvers.py experiments/slides.toml results/slides

The runs are those of `pce run`. The validation points are a Latin hypercube, as in the slides.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import harness
from harness.study.reader import Study, read_study
from problems.inputs.distributions import input_from
from solvers.inputs.designs import design


def measure(study: Study) -> Iterator[dict[str, object]]:
    for problem in study.plan.problems:
        subject, count = study.subjects[problem.key], study.plan.validation
        inputs = {name: input_from(one).frozen() for name, one in problem.inputs.items()}

        def model(x: np.ndarray, run=subject.model.run) -> np.ndarray:
            y = run(x, "")
            return next(iter(y.values())) if isinstance(y, dict) else y

        space = subject.space
        x = space.to_physical(space.quantiles(design("lhs", space.dimension, 0, count).points(0, count)))
        y = model(x)
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        for cell in study.plan.cells():
            if cell.problem is problem:
                began = time.process_time()
                place = {"seed": cell.group.seed, "design": cell.group.design, "workers": 1}
                result = harness.propagate(
                    model, inputs, cell.solver.method, vectorised=True, **place, **cell.solver.settings
                )
                yield {
                    "seconds": time.process_time() - began,
                    "problem": " ".join([problem.label, problem.parameters.get("decay", "")]).strip(),
                    "solver": cell.solver.label,
                    "samples": cell.solver.settings.get("samples") or 0,
                    "seed": cell.group.seed,
                    "runs": result.runs,
                    "error": np.sqrt(np.mean((result.predict(x) - y) ** 2)) / y.std(),
                }
        print(problem.title, file=sys.stderr)


def markdown(table: pd.DataFrame) -> str:
    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)


def print_by_problem(found: pd.DataFrame) -> None:
    """Medians. A solver that sets its own number of runs has that in brackets."""
    medians = found.groupby(["problem", "solver"], sort=False).median()
    cells = medians.apply(lambda m: f"{m.error:.2g}" + ("" if m.samples else f" ({m.runs:,.0f})"), axis=1)
    table = cells.unstack(sort=False)
    table.loc["median ms"] = (1000 * found.groupby("solver").seconds.median()).round().astype(int)
    print(markdown(table))


def print_by_size(found: pd.DataFrame) -> None:
    """Medians, and in how many seeds each solver is over 1% better, and worse, than the first."""
    errors = (
        found.set_index(["problem", "samples", "seed", "solver"])
        .error.unstack()
        .reindex(columns=found.solver.unique())
    )
    medians = errors.groupby(["problem", "samples"]).median().map("{:.2g}".format)
    ratios = errors.div(errors.iloc[:, 0], axis=0)
    wins, losses = (side.groupby(["problem", "samples"]).sum() for side in (ratios < 0.99, ratios > 1.01))
    for solver in errors.columns[1:]:
        medians[solver] += wins[solver].map(" ({}:".format) + losses[solver].map("{})".format)
    print(markdown(medians.loc[found.problem.unique()]))


def draw(found: pd.DataFrame, file: Path) -> None:
    problems = found.groupby("problem", sort=False)
    rows = -(-len(problems) // 3)
    figure = Figure(figsize=(10, 3 * rows), layout="constrained")
    for place, (problem, cells) in enumerate(problems, 1):
        axes = figure.add_subplot(rows, 3, place, title=problem, xscale="log", yscale="log")
        for marker, (solver, own) in zip(cycle("sox+^v"), cells.groupby("solver", sort=False)):
            low, median, high = (own.groupby("samples").error.quantile(q) for q in (0.25, 0.5, 0.75))
            axes.plot(
                median, marker=marker, markersize=11 if marker == "s" else 7, fillstyle="none", label=solver
            )
            axes.fill_between(median.index, low, high, alpha=0.2)
        axes.set_xticks(median.index, median.index)
        axes.set_xticks([], minor=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("runs")
    figure.supylabel("RMSE / std: median and quartiles")
    figure.savefig(file, dpi=90)


def main(file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        found = pd.DataFrame(measure(read_study(file)))
    found.to_csv(folder / "errors.csv", index=False)
    if found.groupby("solver").samples.nunique().min() > 1:
        print_by_size(found)
        draw(found, folder / "errors.png")
    else:
        print_by_problem(found)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
