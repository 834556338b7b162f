"""The solvers by name. Each module is imported only when a study names it."""

from pkgutil import resolve_name

from solvers.solver import Solver

SOLVERS = {
    "auto": "solvers.auto.solver:Auto",
    "omp": "solvers.omp:Omp",
    "escape": "solvers.escape:Escape",
    "ols": "solvers.ols:Ols",
    "lars": "solvers.lars:Lars",
    "bpdn": "solvers.bpdn:Bpdn",
    "subspace_pursuit": "solvers.subspace_pursuit:SubspacePursuit",
    "forward_backward": "solvers.forward_backward:ForwardBackward",
    "basis_selection": "solvers.basis_selection:BasisSelection",
    "sparse_grid": "solvers.sparse_grid:SparseGrid",
    "monte_carlo": "solvers.monte_carlo:MonteCarlo",
}
DEFAULT_SOLVER = "auto"


def solver_type(name: str) -> type[Solver]:
    kind: type[Solver] = resolve_name(SOLVERS[name])
    return kind
