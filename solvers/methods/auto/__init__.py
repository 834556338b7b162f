"""The `auto` solver: Bayesian regression whose prior is learned from the runs. docs/auto.md has the method.

- The model: `features`, `prior` and `warping` define it, `smooth` and `sparse` are its members, and
  `ensemble` averages them.
- Fitting it: `evidence` maximises the marginal likelihood, `learning` fits the members, `projection` gives
  the expansion, and `errors` cross-validates. `fitting` joins these for one output.
- Using it: `surrogate` predicts, and `saving` stores it.
- Choosing runs: `acquisition` picks points from a posterior, and `solver` is the sampling loop.

Every number that affects an answer is in `settings`.
"""
