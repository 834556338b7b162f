"""Which outputs are the positions of other fields, such as their times."""

from collections.abc import Collection, Mapping

import numpy as np

from solvers.arrays import Array


def abscissae(means: Mapping[str, Array], constant: Collection[str]) -> dict[str, str]:
    """The name of each field's abscissa, for the fields that have one.

    An abscissa is a field that is constant and strictly monotonic. One named as `stress.time` belongs to
    `stress` alone. Any other serves all fields of its length, if it is the only such candidate.

    Args:
        means: Each field's mean, by name.
        constant: The names of the fields that are the same in every run.
    """
    steps = {name: np.diff(means[name]) for name in means if name in constant}
    monotonic = [name for name, step in steps.items() if len(step) and ((step > 0).all() or (step < 0).all())]
    owned = {
        owner: name
        for name in reversed(monotonic)
        if (owner := name.rpartition(".")[0]) in means and len(means[owner]) == len(means[name])
    }
    taken = {*owned, *owned.values()}
    found = dict(owned)
    for name in (name for name in means if name not in taken and name not in monotonic):
        shared = [one for one in monotonic if one not in taken and len(means[one]) == len(means[name])]
        if len(shared) == 1:
            found[name] = shared[0]
    return found
