"""Phrases that messages, the terminal and the report share."""


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 run" and "1,200 runs"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
