"""Bayesian inference of the inputs from measured outputs, on a surrogate.

`inference` takes the steps in order. `measurements` and `measurement_table` read what was measured.
`likelihood` weighs it against the `noise` and the `surrogate_error`, whose sizes `tuning` sets at the best
fit. `modes`, `proposals` and `sampling` draw from the posterior, and `findings` says what the user should
know of it. `posterior` is the result, which `page` and `figures` show.
"""

from harness.calibration.inference import calibrate
from harness.calibration.posterior import Posterior

__all__ = ["Posterior", "calibrate"]
