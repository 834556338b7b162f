"""Polynomial chaos expansions: sets of multi-indices, and the expansion's values and derivatives."""
