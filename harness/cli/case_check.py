"""What `pce check` tests of an OpenFOAM case: that it runs as its Allrun does, and that inputs arrive."""

import numpy as np

from harness.cli.terminal import Terminal
from harness.storage.runs import Runs
from problems.model import ModelError, RunFailed
from problems.openfoam.model import OpenFoamModel
from problems.openfoam.trials import Arrival, Arrivals

_MOST_INPUTS, _SAME = 30, 1e-3


def compare_with_allrun(model: OpenFoamModel, nominal: Runs, console: Terminal) -> None:
    """Warn if the case's Allrun gives other outputs at the nominal point."""
    if (own := model.by_allrun()) is None:
        return
    if isinstance(own, RunFailed):
        console.warn(f"  The case's own Allrun gives nothing to compare with: {str(own).splitlines()[0]}")
        return
    shares = {}
    for name, ours in nominal.values.items():
        theirs = np.atleast_1d(own.get(name, np.nan))
        gap = np.linalg.norm(ours[0] - theirs) if np.size(ours[0]) == theirs.size else np.inf
        shares[name] = gap and gap / max(np.linalg.norm(theirs), np.linalg.norm(ours[0]))
    if differing := [f"{name} by {share:.1%}" for name, share in shares.items() if not share <= _SAME]:
        console.warn(f"  The case's own Allrun differs, in {', '.join(differing)}. Is a step missing?")
    else:
        console.say(f"  The case's own Allrun gives the same outputs, to {_SAME:.1%}.")


def check_arrivals(model: OpenFoamModel, console: Terminal) -> None:
    """Say what becomes of each input. Raises `ModelError` if one never gets to the solver."""
    arrivals = Arrivals(model.trial, model.nominal, model.template.uses, model.start)
    moves = list(model.moved_one_by_one())
    found = {name: arrivals.of(values) for name, values in moves[:_MOST_INPUTS]}
    if lost := [
        f"{name} {one.value}" for name, one in found.items() if one in (Arrival.OVERWRITTEN, Arrival.UNREAD)
    ]:
        raise ModelError(f"the input {'; the input '.join(lost)}. Set it in the file that decides")
    for name in (name for name, one in found.items() if one is Arrival.IDLE):
        console.warn(f"  The input {name} {Arrival.IDLE.value}.")
    if found:
        tried = "Each input" if len(found) == len(moves) else f"Each of the first {len(found)} inputs"
        console.say(f"  {tried} gets to the solver.")
