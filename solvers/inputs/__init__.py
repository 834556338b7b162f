"""The inputs' joint distribution: marginals and their orthonormal polynomials, the copula, and designs."""
