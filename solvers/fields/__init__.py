"""Outputs that are arrays, such as a pressure distribution or a time series, for every solver.

`skeleton` picks the few components that determine the rest, `fitting` fits those, `steering` lets a sampling
solver follow them, and `result` and `cross_validation` give the statistics of all components.
"""
