"""Inverse problems on a surrogate: Bayesian calibration of the inputs to measured outputs.

`measurements` holds what was measured. `likelihood` weighs it against the noise and the `surrogate_error`,
whose sizes `tuning` sets at the best fit. `modes` finds the posterior's modes, and `sampling` runs Markov
chains from them with the moves in `proposals`. `harness.calibrate` is the public call.
"""
