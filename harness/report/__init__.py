"""The report: one HTML page that holds all it needs, and its figures as files.

Each section is a module with a function `blocks`, and `page` lists them in order. `blocks` has the parts
that a section is made of, `drawing` turns a figure into images, `words` formats numbers, and `console`
prints the same parts in the terminal.
"""

from harness.report.page import write_report

__all__ = ["write_report"]
