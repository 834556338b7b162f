"""The one reader of users' tables, as people, spreadsheets and simulation codes write them."""

from harness.user_tables.reading import read_table
from harness.user_tables.table import Table

__all__ = ["Table", "read_table"]
