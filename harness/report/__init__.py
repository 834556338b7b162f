"""The report: one self-contained HTML page, and its figures as files.

Each section is a module with a function `blocks`, and `page` lists them in order. `blocks` has the parts that
a section is made of, `drawing` turns a chart into images, and `words` formats numbers. `calibration` builds a
posterior's page from the same parts.
"""

from harness.report.page import write_report

__all__ = ["write_report"]
