"""OpenFOAM cases as models.

`settings` is the study file's table, `procedure` fills in its defaults, and `model` runs it through
`steps`. `installation` finds OpenFOAM, `case` reads the user's folder and `entries` edits its dictionaries.
`mesh` reads a mesh and finds inverted cells, `morphed_mesh` deforms it, and `warm_start` carries the nominal
solution over. `logs` judges a solve, and `function_objects` reads its outputs, whose rows `sampled_rows`
orders. Only `foam_files` imports foamlib, and only to read a mesh or a solution.
"""
