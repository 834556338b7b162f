"""The `auto` solver: Bayesian regression whose prior is learned from the runs. docs/auto.md has the method.

`prior` says how large each coefficient is likely to be, and `evidence` learns that from the data, for the
`features` and `warping` at hand. `ensemble` averages a few such fits, `projection` turns the average into
an expansion, `acquisition` picks the next runs, and `solver` decides when to stop.
"""
