"""Putting the sections together as one HTML file."""

import base64
import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import jinja2

from harness.analysis.reading import Analysis
from harness.errors import BadInput
from harness.report import answer, comparisons, distribution, failed_runs, maps, provenance, sensitivities
from harness.report.blocks import Block, Chart
from harness.report.drawing import FORMATS, draw
from harness.storage.out_folder import writing_in
from harness.wording import counted

SECTIONS = (answer, maps, distribution, sensitivities, comparisons, failed_runs, provenance)
_PIXELS_PER_INCH = 100
_OUR_TITLE = ": uncertainty report</title>"


@dataclass(frozen=True)
class Report:
    """A written report: its page, its figure files, and the blocks of each section."""

    page: Path
    figures: list[Path]
    """The figures' paths, without suffixes."""
    sections: dict[str, list[Block]]


class _Images:
    """Draws each chart when the page asks for it."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.names: list[str] = []

    def __call__(self, chart: Chart) -> dict[str, object]:
        unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", chart.name))
        words = "-".join(re.findall(r"[a-z0-9]+", unaccented.lower()))[-80:].strip("-")
        name = f"{words}-{len(self.names) + 1}" if words in self.names else words
        self.names.append(name)
        image, inches = draw(chart, self.folder and self.folder / name)
        return {
            "name": name,
            "number": len(self.names),
            "width": round(inches * _PIXELS_PER_INCH),
            "data": base64.b64encode(image).decode(),
        }


def earlier_text(page: Path) -> str:
    """The text of a page that is about to be replaced, or "" if there is none.

    Raises:
        BadInput: The file was not written by pce.
    """
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    if text and _OUR_TITLE not in text:
        raise BadInput(f"{page} exists, and was not written by pce. Name another folder with --out")
    return text


def _remove_figures_of(page: Path, folder: Path) -> None:
    """Delete an earlier report's figures, which would pass for current ones, and no other file."""
    for name in re.findall(r'<figure id="figure-([a-z0-9-]+)"', earlier_text(page)):
        for kind in FORMATS:
            (folder / f"{name}.{kind}").unlink(missing_ok=True)


def _summary(analysis: Analysis) -> str:
    plans = [source.study.plan for source in analysis.sources]
    settings = {(entry.label, entry.key) for plan in plans for entry in plan.solvers}
    seeds = sorted({len(plan.seeds) for plan in plans})
    fewest = f"{seeds[0]:,} to " if len(seeds) > 1 else ""
    counts = counted(len(analysis.problems), "problem"), counted(len(settings), "solver setting")
    parts = [*counts, fewest + counted(seeds[-1], "seed")]
    if all(source.is_table for source in analysis.sources):
        parts = [counted(len(plans), "table") + " of runs", counted(len(analysis.cases), "output")]
    return " · ".join([*parts, f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"])


def write_page(
    page: Path, title: str, summary: str, sections: dict[str, list[Block]], figure_files: bool = True
) -> Report:
    """Write sections as an HTML page, and with `figure_files` their charts in `figures` beside it."""
    figures = page.parent / "figures"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    images = _Images(figures if figure_files else None)
    with writing_in(page.parent):
        _remove_figures_of(page, figures)
        if figure_files:
            figures.mkdir(exist_ok=True)
        text = templates.get_template("page.html").render(
            title=title,
            summary=summary,
            sections=sections,
            kind_of=lambda block: type(block).__name__,
            image_of=images,
            version=version("pce-harness"),
        )
        page.write_text(text, encoding="utf-8", errors="xmlcharrefreplace")
    return Report(page, [figures / name for name in images.names if figure_files], sections)


def write_report(
    analysis: Analysis, folder: str | PathLike[str], title: str | None = None, figure_files: bool = True
) -> Report:
    """Write an analysis as report.html in a folder, replacing an earlier report there.

    Args:
        analysis: The result of `harness.analysis.analyse`.
        folder: Where to write.
        title: The page's title. The default is the names of the study files.
        figure_files: Whether to save each figure as PNG and PDF too, in the subfolder `figures`.
    """
    sections = {section.TITLE: found for section in SECTIONS if (found := list(section.blocks(analysis)))}
    title = title or ", ".join(Path(source.study.path).stem for source in analysis.sources)
    return write_page(Path(folder) / "report.html", title, _summary(analysis), sections, figure_files)
