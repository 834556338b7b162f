"""The parts that a report's sections are made of. All their text is plain, and escaped on the way out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from matplotlib.axes import Axes

from harness.analysis.case import Case
from harness.analysis.reading import Analysis

MOST_CASES = 8
"""So many get figures and tables of their own, which bounds the page's size and the time to make it."""
MOST_ROWS = 40

Panel = Callable[[Axes], None]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Listing:
    title: str
    text: str
    folded: bool = True


@dataclass(frozen=True)
class Card:
    title: str
    verdict: str | None
    numbers: list[tuple[str, str, str]]
    """Each a name, a value and a remark."""
    findings: list[Paragraph]


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, list[str]]
    """By heading. Those that are empty throughout are not shown."""
    note: str = ""
    words: int = 1
    """So many columns at the left hold words, and the rest numbers."""
    folded: bool = False

    @property
    def headings(self) -> list[str]:
        return [heading for heading, column in self.columns.items() if any(column)]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(self.columns[heading] for heading in self.headings), strict=True))


@dataclass(frozen=True)
class Chart:
    name: str
    """Becomes the name of its files."""
    caption: str
    rows: Sequence[Sequence[Panel]]
    heights: Sequence[float] = field(default_factory=list)
    """Of the rows, in inches."""
    share_y: bool = False


Block = Heading | Paragraph | Listing | Card | Table | Chart


def detailed(analysis: Analysis) -> list[Case]:
    """Where there are too many, the last problem of a sweep stands for the others, which resemble it."""
    if len(analysis.cases) <= MOST_CASES:
        return analysis.cases
    return list({(case.problem.entry.label, case.output): case for case in analysis.cases}.values())[
        :MOST_CASES
    ]


def headed(analysis: Analysis, case: Case, blocks: list[Block]) -> list[Block]:
    """A case's blocks, under its title if there are other cases."""
    return [Heading(case.title), *blocks] if blocks and len(analysis.cases) > 1 else blocks
