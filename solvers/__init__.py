"""The mathematics. Nothing here knows of models, files, processes or time.

The modules at this level are the contract of all solvers: a `solver` yields `requests` for runs, fits
`data`, and returns a `result` that holds a `surrogate`. `catalog` names the solvers.

| Package | Holds |
|---|---|
| `inputs` | The inputs' joint distribution, their orthonormal polynomials, and designs |
| `basis` | Index sets, the expansion, and its fast evaluation |
| `statistics` | Moments, Sobol indices, intervals, and the output's distribution |
| `regression` | Least squares, sparse paths, cross-validation, and the base classes of regression solvers |
| `methods` | One file for each solver, and the package `auto` |
| `fields` | Outputs that are arrays |
| `inverse` | What is solved on a surrogate: calibration |
"""
