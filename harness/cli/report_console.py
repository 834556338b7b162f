"""A report's findings and tables in the terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from harness.cli import terminal
from harness.report.blocks import Block, Card, Heading, Paragraph, Table


def print_blocks(console: Console, blocks: Iterable[Block]) -> None:
    """Print a report's blocks, except figures, folded tables, and headings with nothing else under them."""
    heading = None
    for block in blocks:
        match block:
            case Heading():
                heading = block.text
            case Paragraph() | Card() | Table(folded=False) if heading:
                console.print(Text(f"\n{heading}", "bold"))
                heading = None
        match block:
            case Paragraph():
                console.print(Text(block.text, "yellow" if block.warning else ""))
            case Card():
                console.print(Text(f"\n{block.title}", "bold"))
                for name, value, remark in block.numbers:
                    console.print(f"{name}: {value} ({remark})" if remark else f"{name}: {value}")
                print_blocks(console, block.findings)
            case Table(folded=False):
                console.print(Text(f"\n{block.title}", "italic"))
                console.print(terminal.table(block.headings, block.rows, block.words))
