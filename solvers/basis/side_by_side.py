"""Several expansions as the components of one."""

from collections.abc import Sequence

import numpy as np

from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet, Term


def side_by_side(expansions: Sequence[Expansion]) -> Expansion:
    """One expansion with the components of all, in order. Its terms are all of theirs, the constant first."""
    rows: dict[Term, int] = {(): 0}
    places = [[rows.setdefault(term, len(rows)) for term in one.basis] for one in expansions]
    edges = np.cumsum([0, *(one.coefficients.shape[1] for one in expansions)])
    coefficients = np.zeros((len(rows), edges[-1]))
    for place, one, start, stop in zip(places, expansions, edges, edges[1:], strict=False):
        coefficients[place, start:stop] = one.coefficients
    return Expansion(IndexSet.from_terms(expansions[0].basis.dimension, rows), coefficients)
