"""Mutual coherence against degree, on maximin Latin hypercubes: medians of five.

.venv/bin/python experiments/coherence.py
"""

import numpy as np
from scipy import stats

from solvers.coherence import mutual_coherence
from solvers.inputs.designs import design

DIMENSION = 6
DEGREES = range(1, 9)

print("| Inputs, runs |", *(f"{degree} |" for degree in DEGREES))
print("|---" * (1 + len(DEGREES)) + "|")
for name, distribution in ("uniform", stats.uniform()), ("normal", stats.norm()):
    inputs = {f"x{d}": distribution for d in range(DIMENSION)}
    for runs in 100, 400:
        designs = [
            distribution.ppf(design("lhs", DIMENSION, seed, runs).points(0, runs)) for seed in range(5)
        ]
        medians = (np.median([mutual_coherence(x, inputs, degree) for x in designs]) for degree in DEGREES)
        print(f"| {name}, {runs} |", *(f"{median:.2f} |" for median in medians))
