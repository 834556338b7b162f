"""Time `harness.fit(solver="omp")` beside OpenTURNS, PyTUQ and a dense NumPy OMP.

make peers && .venv/bin/python experiments/omp_speed.py
"""

import math
import resource
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from peers import SIZES, Answer, Array, cpu_seconds, openturns_lars, ours, pytuq_bcs, samples
from scipy.linalg import solve_triangular


def dense_omp(x: Array, y: Array, degree: int) -> Answer:
    """The same stopping rules and incremental QR, on a pool that is formed in full."""
    count, dimension = x.shape
    hermite = np.polynomial.hermite_e.hermevander(x.T, degree).transpose(0, 2, 1)
    hermite = np.ascontiguousarray(hermite / np.sqrt([[math.factorial(p)] for p in range(degree + 1)]))
    # A term is `degree` inputs with repeats, of which the one past the last stands for none.
    factors = np.array(list(combinations_with_replacement(range(dimension + 1), degree)))[::-1]
    pool = np.ones((len(factors), count))
    for place in range(degree):
        inputs = factors[:, place]
        first = (inputs < dimension) & ((inputs != factors[:, place - 1]) | (place == 0))
        pool *= hermite[inputs * first, (factors == inputs[:, None]).sum(axis=1) * first]
    norms = np.sqrt(np.einsum("ij,ij->i", pool, pool))

    most = min(len(pool) - 1, (count - 1) // 2)
    patience = math.ceil(min(len(pool), (count - 1) / 2) / 10)
    q, r = np.empty((most + 1, count)), np.zeros((most + 1, most + 1))
    residual, slack, active, term, best = y.copy(), np.ones(count), [], 0, (math.inf, 0)
    for size in range(most + 1):
        r[:size, size] = q[:size] @ pool[term]
        direction = pool[term] - r[:size, size] @ q[:size]
        r[size, size] = np.linalg.norm(direction)
        q[size] = direction / r[size, size]
        residual -= (q[size] @ residual) * q[size]
        slack -= q[size] ** 2
        active.append(term)
        best = min(best, (np.sum((residual / slack) ** 2), size + 1))
        if size == most or size + 1 - best[1] >= patience:
            break
        cosines = np.abs(pool @ residual) / norms
        term = int(cosines.argmax())
        if cosines[term] < 1e-3 * np.linalg.norm(residual):
            break

    terms = best[1]
    coefficients = solve_triangular(r[:terms, :terms], q[:terms] @ y)
    squares = coefficients[1:] ** 2
    involved = (factors[active[1:terms], :, None] == np.arange(dimension)).any(axis=1)
    alone = involved & (involved.sum(axis=1, keepdims=True) == 1)
    shares = squares / squares.sum()
    return Answer(coefficients[0], math.sqrt(squares.sum()), shares @ alone, shares @ involved, terms)


def main() -> None:
    # First, while the peak memory of this process is still ours alone.
    seconds, _ = cpu_seconds(ours(*samples(40, 400), "omp", degree=5), budget=1e-9)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"D=40, degree 5, N=400: {seconds:.1f} s, with a peak of {megabytes:.0f} MB\n")

    print("| D, degree, N | pce-harness | OpenTURNS | PyTUQ | NumPy | Faster package / ours | NumPy / ours |")
    print("|---|---|---|---|---|---|---|")
    for dimension, degree, count in SIZES:
        x, y = samples(dimension, count)
        fits = [
            ours(x, y, "omp", degree=degree),
            openturns_lars(x, y, degree),
            pytuq_bcs(x, y, degree),
            partial(dense_omp, x, y, degree),
        ]
        times, answers = zip(*map(cpu_seconds, fits), strict=True)
        if not math.isclose(answers[0].std, answers[3].std) or answers[0].terms != answers[3].terms:
            raise SystemExit(f"the two OMPs disagree: {answers[0]} and {answers[3]}")
        cells = [f"{1000 * seconds:,.3g} ms" if seconds < 1 else f"{seconds:.3g} s" for seconds in times]
        ratios = f"{min(times[1:3]) / times[0]:.1f}× | {times[3] / times[0]:.1f}×"
        print(f"| {dimension}, {degree}, {count} | {' | '.join(cells)} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
