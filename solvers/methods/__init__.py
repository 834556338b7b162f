"""The solvers, one to a file or folder. `solvers.catalog` names them."""
