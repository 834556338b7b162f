"""What the regression solvers share: least squares, candidate pools, paths and cross-validation."""
