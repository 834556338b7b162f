"""The solvers by name. Each module is imported only when a study names it."""

from pkgutil import resolve_name

from solvers.solver import Solver

SOLVERS = {
    "omp": "solvers.omp:Omp",
    "escape": "solvers.escape:Escape",
    "ols": "solvers.ols:Ols",
    "monte_carlo": "solvers.monte_carlo:MonteCarlo",
}
DEFAULT_SOLVER = "omp"


def solver_type(name: str) -> type[Solver]:
    kind: type[Solver] = resolve_name(SOLVERS[name])
    return kind
