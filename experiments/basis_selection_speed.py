"""Time `basis_selection` beside PyApprox's, with 40 inputs and 400 runs.

PyApprox brings PyTorch with it, so it has an environment of its own:

python -m venv ../pyapprox && ../pyapprox/bin/pip install pyapprox==2.0.0
.venv/bin/python experiments/basis_selection_speed.py ../pyapprox/bin/python
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from peers import cpu_seconds, samples
from scipy import stats

import harness

DIMENSION, RUNS = 40, 400

# With its defaults, but for the first basis, which is that of the slides' rule: degree 2.
PYAPPROX = """
import resource, sys, time
import numpy as np
from pyapprox.probability import GaussianMarginal
from pyapprox.surrogates.affine.expansions.fitters.adaptive_pce import AdaptivePCEFitter
from pyapprox.surrogates.affine.expansions.pce import create_pce_from_marginals
from pyapprox.util.backends.numpy import NumpyBkd

resource.setrlimit(resource.RLIMIT_AS, (16 * 10**9,) * 2)
data, backend = np.load(sys.argv[1]), NumpyBkd()
expansion = create_pce_from_marginals([GaussianMarginal(0, 1, backend) for _ in data["x"].T], 1, backend)
fitter = AdaptivePCEFitter(backend, initial_level=2, num_expansions=int(sys.argv[2]))
began = time.process_time()
result = fitter.fit(expansion, data["x"].T, data["y"])
seconds = time.process_time() - began
predicted = np.concatenate([result(part.T)[0] for part in np.array_split(data["x_test"], 20)])
print(seconds, np.sqrt(np.mean((predicted - data["y_test"]) ** 2)) / data["y_test"].std())
"""


def pyapprox(python: str, file: Path, expansions: int) -> str:
    one_thread = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    done = subprocess.run(
        [python, "-c", PYAPPROX, file, str(expansions)], env=one_thread, capture_output=True, text=True
    )
    if "MemoryError" in done.stderr:
        return "over 16 GB"
    if done.returncode:
        raise SystemExit(done.stderr)
    return "{:.3g} s, {:.2g}".format(*map(float, done.stdout.split()))


def main(python: str) -> None:
    (x, y), (x_test, y_test) = samples(DIMENSION, RUNS), samples(DIMENSION, 2000, seed=1)
    inputs = {f"x{d}": stats.norm() for d in range(DIMENSION)}

    def ours(**settings: object) -> str:
        seconds, result = cpu_seconds(partial(harness.fit, x, y, inputs, "basis_selection", **settings), 0.1)
        return (
            f"{seconds:.3g} s, {np.sqrt(np.mean((result.predict(x_test) - y_test) ** 2)) / y_test.std():.2g}"
        )

    print("| Expansions | Our defaults | Ours, slides' start and no cap | PyApprox |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "runs.npz", x=x, y=y, x_test=x_test, y_test=y_test)
        for t in 1, 2, 3:
            alike = ours(expansions=t, start="slides", max_candidates=25_000_000)
            print(f"| {t} | {ours(expansions=t)} | {alike} | {pyapprox(python, file, t)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
