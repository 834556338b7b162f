"""Which outputs are the positions of other fields, such as their times."""

from collections.abc import Collection, Mapping

import numpy as np

from solvers.arrays import Array


def abscissae(means: Mapping[str, Array], constant: Collection[str]) -> dict[str, str]:
    """The name of each field's abscissa, for those that have one. `constant` are the same in every run.

    One named as `stress.time` is that of `stress` alone. Any other serves all the fields of its length,
    unless it has a rival.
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
