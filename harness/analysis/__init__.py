"""Analysis of stored results: errors against a reference, and how they vary across seeds.

`analyse` reads results folders into an `Analysis`, which has one `Case` for each problem and output.
`sweeps` orders solver settings into series, and `references` finds what errors are measured against.
`statistics` is the mathematics of seeds, and `robustness` applies it to a case. `failure_clusters` asks
where runs fail. `expansions` has the indices, terms and shape of the fits, `pointwise` the statistics of
fields, and `abscissae` their positions. `tables` names every table, and `spreadsheet` writes them as CSV.
"""

from harness.analysis.case import Case
from harness.analysis.goal import Goal
from harness.analysis.reading import Analysis, analyse
from harness.analysis.tables import TABLES, table

__all__ = ["TABLES", "Analysis", "Case", "Goal", "analyse", "table"]
