"""Study files: `reader` turns one into a `Study`, whose `plan` lists its cells.

`toml_file` parses the text, `settings` checks a table's keys, and each `*_table` reads one kind of table.
"""
