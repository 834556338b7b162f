"""CPU seconds of one fit by each sparse solver, from a small size to ten times the usual runs.

.venv/bin/python experiments/solver_speed.py
"""

import resource

from peers import cpu_seconds, ours, samples

SIZES = [(10, 2, 50), (20, 3, 100), (50, 3, 250), (20, 3, 1000)]
"""Inputs, degree and samples."""

print("| D, degree, N |", *(f"{', '.join(map(str, size))} |" for size in SIZES))
print("|---" * (1 + len(SIZES)) + "|")
for solver in "omp", "lars", "forward_backward", "subspace_pursuit", "bpdn", "basis_selection":
    row = f"| `{solver}` |"
    for dimension, degree, count in SIZES:
        settings = {} if solver == "basis_selection" else {"degree": degree}
        row += f" {cpu_seconds(ours(*samples(dimension, count), solver, **settings), budget=0.1)[0]:.2g} |"
    print(row, flush=True)
print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
