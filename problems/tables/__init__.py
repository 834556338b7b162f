"""The one reader of users' tables, as people, spreadsheets and simulation codes write them.

`reading` takes a file or a `workbook` to lines, `records` splits those into `cells`, `layout` finds the
header, and `rows` the numbers. `table` is the result, whose columns are found by `names`. `writing` keeps
the users' names as text in the tables that go back to them.
"""

from problems.tables.reading import read_table
from problems.tables.table import Table

__all__ = ["Table", "read_table"]
