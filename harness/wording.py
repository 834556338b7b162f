"""Phrases that messages, the terminal and the report share."""


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 run" and "1,200 runs"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    """A time in the unit that suits it, as in "4.2 s" or "3 days"."""
    units = [("days", 86400, 2), ("h", 3600, 2), ("min", 60, 2), ("s", 1, 0.1), ("ms", 1e-3, 0.1)]
    name, size = next(((name, size) for name, size, least in units if seconds >= least * size), ("µs", 1e-6))
    value = seconds / size
    return f"{value:,.0f} {name}" if value >= 10 else f"{value:.2g} {name}"
