"""The report of a calibration: its page and files, and its tables for the terminal."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from harness.analysis.posterior import PosteriorSummary
from harness.analysis.spreadsheet import write_csv
from harness.errors import BadInput
from harness.figures import calibration as figures
from harness.report.blocks import Block, Chart, Panel, Paragraph, Table
from harness.report.page import earlier_text, write_page
from harness.report.words import column, number, rounded_to, whole
from harness.storage.out_folder import check_writable, writing_in
from harness.wording import counted

PAGE, SAMPLES, RECORD = "calibration.html", "samples.csv", "calibration.json"
_MOST_ROWS, _MOST_PANELS, _MOST_PAIRED, _MOST_TRACES, _MOST_FIELDS = 60, 16, 5, 4, 4


def _rounded(table: pd.DataFrame, name: str, width: str = "std") -> list[str]:
    """A column as text, with the digits that the standard deviations in the column `width` support."""
    return [
        "" if np.isnan(value) else rounded_to(value, std / 3)
        for value, std in zip(table[name], table[width], strict=True)
    ]


def _summarised(table: pd.DataFrame) -> dict[str, list[str]]:
    ends = zip(_rounded(table, "low"), _rounded(table, "high"), strict=True)
    return {
        "mean": _rounded(table, "mean"),
        "std": column(table["std"], partial(number, digits=3)),
        "95% interval": [f"{low} to {high}" for low, high in ends],
    }


def _summary(posterior: PosteriorSummary) -> str:
    values = counted(sum(len(one.measured.values) for one in posterior.likelihood.outputs), "measured value")
    verdict = "Converged" if posterior.converged else "Not converged"
    chains = f"{len(posterior.chains.draws)} chains of {posterior.chains.steps:,} steps"
    exact = "" if posterior.surrogate_error else " The surrogate is taken as exact."
    return f"{verdict}: {len(posterior.samples):,} samples from {chains}, given {values}.{exact}"


def answer(posterior: PosteriorSummary) -> Iterator[Block]:
    """The tables of inputs and outputs, then the notes and findings."""
    inputs, outputs, short = posterior.table, posterior.outputs, partial(number, digits=3)
    yield Table(
        "Inputs",
        {
            "input": list(inputs.index),
            "prior mean": _rounded(inputs, "prior_mean", "prior_std"),
            "prior std": column(inputs["prior_std"], short),
            **_summarised(inputs),
            "R-hat": column(inputs["r_hat"], "{:.3f}".format),
            "ESS": column(inputs["ess"], whole),
        },
    )
    if len(outputs):
        yield Table(
            "Outputs over the posterior",
            {
                "output": list(outputs.index),
                "measured": _rounded(outputs, "measured", "noise"),
                "repeats": [f"{count:,}" if count else "" for count in outputs["repeats"]],
                "noise of their mean": column(outputs["noise"], short),
                "surrogate's error": column(outputs["surrogate_error"], short),
                **_summarised(outputs),
            },
        )
    of_fits = (note for one in posterior.likelihood.outputs for note in one.measured.result.notes)
    yield from map(Paragraph, dict.fromkeys([*of_fits, *posterior.notes]))
    yield from (Paragraph(finding.text, warning=True) for finding in posterior.findings)


def terminal_blocks(posterior: PosteriorSummary) -> list[Block]:
    return [*answer(posterior), Paragraph(_summary(posterior))]


def _grid(name: str, caption: str, panels: Sequence[Panel], columns: int, height: float) -> Chart:
    columns = min(columns, len(panels))
    filled = [*panels, *[Axes.set_axis_off] * (-len(panels) % columns)]
    rows = list(batched(filled, columns, strict=True))
    return Chart(name, caption, rows, [height] * len(rows))


def _most_informed(posterior: PosteriorSummary, count: int) -> tuple[list[int], str]:
    """The inputs that the measurements change most, and a sentence to add if others are left out.

    The measure is the Kullback-Leibler divergence between normal approximations of posterior and prior.
    """
    table = posterior.table
    ratio, shift = (
        table["std"] / table["prior_std"],
        (table["mean"] - table["prior_mean"]) / table["prior_std"],
    )
    gain = (ratio**2 + shift**2) / 2 - np.log(ratio.clip(1e-300))
    chosen = sorted(np.argsort(-np.asarray(gain))[:count].tolist())
    remark = f" These are the {count} inputs that the measurements change most."
    return chosen, remark if len(table) > count else ""


def _inputs(posterior: PosteriorSummary) -> Iterator[Block]:
    shown, which = _most_informed(posterior, _MOST_ROWS)
    if len(shown) > 3:
        panel = partial(figures.plot_narrowing, posterior=posterior, inputs=shown)
        caption = f"Each input before and after the measurements.{which}"
        yield Chart("posterior intervals", caption, [[panel]], [0.9 + 0.2 * len(shown)])
    shown, which = _most_informed(posterior, _MOST_PANELS)
    panels = [partial(figures.plot_marginal, posterior=posterior, d=d) for d in shown]
    caption = (
        f"Posterior and prior densities. A narrow posterior is magnified, so its prior looks flat.{which}"
    )
    yield _grid("posterior marginals", caption, panels, 3 if len(shown) in (5, 6, 9) else 4, 2.1)
    shown, which = _most_informed(posterior, _MOST_PAIRED)
    if sides := len(shown) - 1:
        pair = partial(figures.plot_pair, posterior=posterior)
        pairs: list[Panel] = [
            partial(pair, across=shown[column], up=shown[row + 1], labels=(row == sides - 1, column == 0))
            if column <= row
            else Axes.set_axis_off
            for row, column in np.ndindex(sides, sides)
        ]
        caption = f"Samples of each pair. Along a ridge, the measurements fix only a combination.{which}"
        yield _grid("posterior pairs", caption, pairs, sides, 1.2 + 3.2 / sides)


def _fit(posterior: PosteriorSummary) -> Iterator[Block]:
    outputs = posterior.likelihood.outputs
    if scalars := [one for one in outputs if not one.measured.is_field][:_MOST_PANELS]:
        panels = [partial(figures.plot_scalar_fit, posterior=posterior, one=one) for one in scalars]
        caption = "The mean of each output's measurements should lie within the grey distribution."
        yield _grid("posterior predictive", caption, panels, 4, 2.3)
    for one in [one for one in outputs if one.measured.is_field][:_MOST_FIELDS]:
        both = [
            partial(figures.plot_field_fit, posterior=posterior, one=one, residuals=r) for r in (False, True)
        ]
        caption = (
            f"{one.measured.name}, with 95% intervals. About 19 in 20 measurements should lie in the grey."
        )
        yield Chart(f"posterior predictive {one.measured.name}", caption, [both])


def _chains(posterior: PosteriorSummary) -> Iterator[Block]:
    worst = np.argsort(-posterior.chains.r_hat)[:_MOST_TRACES]
    panels = [partial(figures.plot_trace, posterior=posterior, d=int(d)) for d in worst]
    caption = "The chains after their warm-up, for the inputs with the highest R-hat. They should overlap."
    yield _grid("posterior traces", caption, panels, 2, 2.3)


def check_folder(folder: Path) -> None:
    """Refuse a folder in which a calibration would overwrite files other than an earlier one's."""
    check_writable(folder)
    earlier_text(folder / PAGE)
    for path in (folder / SAMPLES, folder / RECORD):
        if path.exists() and not (folder / PAGE).exists():
            raise BadInput(f"{path} exists, and is not a calibration's. Name another folder with --out")


def write_posterior(posterior: PosteriorSummary, folder: Path, figure_files: bool) -> Path:
    """Write the page, the samples and the JSON record in a folder, and return the page."""
    check_folder(folder)
    parts = {"Posterior": answer, "Inputs": _inputs, "Fit to the measurements": _fit, "Chains": _chains}
    sections = {title: list(blocks(posterior)) for title, blocks in parts.items()}
    write_page(folder / PAGE, "Calibration", _summary(posterior), sections, figure_files)
    with writing_in(folder), (folder / SAMPLES).open("w", encoding="utf-8", newline="") as file:
        write_csv(posterior.spaced_samples, file)
        (folder / RECORD).write_text(json.dumps(posterior.record(), indent=2), encoding="utf-8")
    return folder / PAGE
