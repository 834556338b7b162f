"""Analysis of stored results: errors against a reference, and how they vary across seeds.

`analyse` reads results folders into an `Analysis`, which has one `Case` for each problem and output. `table`
gives any of `TABLES` as a data frame.

    sweeps, references          series of solver settings; what errors are measured against
    statistics, robustness      statistics across seeds, and their frames for a case
    expansions, pointwise       the indices, terms and distribution of fits; the same along a field
    failures, failure_clusters  how many runs fail, and where
    spreadsheet                 the frames as CSV files
    posterior, posterior_findings
                                the statistics and the checks of a calibration
"""

from harness.analysis.case import Case
from harness.analysis.goal import Goal
from harness.analysis.reading import Analysis, analyse
from harness.analysis.tables import TABLES, table

__all__ = ["TABLES", "Analysis", "Case", "Goal", "analyse", "table"]
