"""Runs that are made outside `pce`: writing a `design` for them, and `fitting` their table.

`inputs` reads the file of distributions, and `outputs` chooses the columns to fit.
"""

TABLE = "table"
"""What the results of `pce fit` have in place of a design's name."""
