"""Reading tables: those that users bring, and those that simulation codes print.

`records` splits text into cells, `cells` and `numbers` tell what a cell holds, and `names` matches the names
of columns. These rules are the same for every table. On them stand two calls:

- `read_table` reads a whole file or `workbook`. `layout` finds its header, and `rows` its numbers. A value
  that is missing becomes NaN.
- `column.column_cells` picks one column out of a run's output, where a table may stand among other text.
  A row that is cut short is an error there, because an earlier row would pass for the result.
"""

from problems.tables.reading import read_table
from problems.tables.table import Table

__all__ = ["Table", "read_table"]
