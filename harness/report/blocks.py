"""The parts that a report's sections are made of. All their text is plain, and escaped on the way out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from matplotlib.axes import Axes

from harness.analysis.case import Case
from harness.analysis.reading import Analysis

MOST_CASES = 8
"""The most cases that get figures and tables of their own, which bounds the page's size and cost."""
MOST_ROWS = 40

type Panel = Callable[[Axes], None]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Listing:
    """Preformatted text under a title."""

    title: str
    text: str
    folded: bool = True


@dataclass(frozen=True)
class Card:
    """The answer for one case."""

    title: str
    verdict: str | None
    numbers: list[tuple[str, str, str]]
    """The headline numbers, each as a name, a value and a remark."""
    findings: list[Paragraph]


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, list[str]]
    """The text of each column, by heading. Empty columns are not shown."""
    note: str = ""
    words: int = 1
    """The number of columns at the left that hold words. The rest hold numbers."""
    folded: bool = False

    @property
    def headings(self) -> list[str]:
        return [heading for heading, column in self.columns.items() if any(column)]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(self.columns[heading] for heading in self.headings), strict=True))


@dataclass(frozen=True)
class Chart:
    """A figure, as rows of functions that each draw on one axes."""

    name: str
    """The basis of its files' names."""
    caption: str
    rows: Sequence[Sequence[Panel]]
    heights: Sequence[float] = field(default_factory=list)
    """The rows' heights in inches."""
    share_y: bool = False


type Block = Heading | Paragraph | Listing | Card | Table | Chart


def detailed(analysis: Analysis) -> list[Case]:
    """The cases to show in detail. If there are too many, a sweep's last problem stands for the rest."""
    if len(analysis.cases) <= MOST_CASES:
        return analysis.cases
    last_of_each = {(case.problem.entry.label, case.output): case for case in analysis.cases}
    return list(last_of_each.values())[:MOST_CASES]


def case_by_case(analysis: Analysis, blocks_of: Callable[[Case], list[Block]]) -> Iterator[Block]:
    """The blocks of each detailed case, under its title if there are other cases."""
    for case in detailed(analysis):
        if (blocks := blocks_of(case)) and len(analysis.cases) > 1:
            yield Heading(case.title)
        yield from blocks
