"""The `auto` solver: Bayesian regression whose prior is learned from the runs. docs/auto.md has the method.

- The model: `ensemble` averages three kinds of member. `smooth` is defined by `features` and `prior`, `local`
  by `kernel`, and those two share `gaussian` and `warping`. The third is `sparse`.
- Fitting it: `newton` maximises the marginal likelihood, for `evidence` (smooth) and `fronts` (local).
  `learning` weights the members, `moments` and `projection` give the statistics, and `errors`
  cross-validates. `fitting` joins these for one output.
- Using it: `surrogate` predicts, and `saving` stores it.
- Choosing runs: `acquisition` picks points from a posterior, and `solver` is the sampling loop.

Its priors and thresholds are in `settings`.
"""
