"""Outputs with many components, such as a pressure distribution or a time series, for every solver.

`skeleton` picks the few components that determine the rest, `fitting` fits those, `steering` lets a sampling
solver follow them, and `result` and `refits` give the statistics of all components.
"""

from solvers.fields.fitting import fit_output

__all__ = ["fit_output"]
