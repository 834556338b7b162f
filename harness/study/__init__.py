"""Study files: `reader` turns one into a `Study`, whose `plan` lists its cells.

`toml_file` parses the text, `settings` checks the keys and values of a section, and each `*_section` module
reads one kind of section. `feasibility` finds the solvers that cannot work on a problem.
"""
