"""The solvers by name. Each module is imported only when a study names it."""

from pkgutil import resolve_name

from solvers.solver import Solver

SOLVERS = {
    "auto": "solvers.methods.auto.solver:Auto",
    "omp": "solvers.methods.omp:Omp",
    "escape": "solvers.methods.escape:Escape",
    "ols": "solvers.methods.ols:Ols",
    "lars": "solvers.methods.lars:Lars",
    "bpdn": "solvers.methods.bpdn:Bpdn",
    "subspace_pursuit": "solvers.methods.subspace_pursuit:SubspacePursuit",
    "forward_backward": "solvers.methods.forward_backward:ForwardBackward",
    "basis_selection": "solvers.methods.basis_selection:BasisSelection",
    "sparse_grid": "solvers.methods.sparse_grid:SparseGrid",
    "monte_carlo": "solvers.methods.monte_carlo:MonteCarlo",
}
DEFAULT_SOLVER = "auto"


def solver_type(name: str) -> type[Solver]:
    kind: type[Solver] = resolve_name(SOLVERS[name])
    return kind
