"""The Bayesian model as bytes: a NumPy .npz archive, with nothing pickled. docs/hdf5.md lists its arrays."""

from dataclasses import astuple
from io import BytesIO
from typing import Any

import numpy as np

from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.inputs.space import InputSpace
from solvers.methods.auto.ensemble import Ensemble, Member
from solvers.methods.auto.features import Features, Logarithms
from solvers.methods.auto.local import LocalMember
from solvers.methods.auto.smooth import SmoothMember
from solvers.methods.auto.sparse import SparseMember
from solvers.methods.auto.surrogate import BayesianSurrogate
from solvers.methods.auto.warping import Warp

__all__ = ["BayesianSurrogate", "from_bytes", "to_bytes"]


def _arrays(member: Member) -> dict[str, Any]:
    if isinstance(member, LocalMember):
        arrays = {
            name: getattr(member, name) for name in ("thetas", "points", "values", "varies", "overshoot")
        }
        return (
            arrays | {"warp": astuple(member.warp)} | {f"pairs{n}": one for n, one in enumerate(member.pairs)}
        )
    arrays = {"inputs": member.basis.inputs, "powers": member.basis.powers}
    arrays |= {name: getattr(member, name) for name in ("coefficients", "noise")}
    if isinstance(member, SparseMember):
        return arrays | {"runs": member.runs}
    direction = member.features.direction
    arrays |= {name: getattr(member, name) for name in ("variances", "points", "shifts")}
    arrays |= {"warp": astuple(member.warp), "varies": member.features.logarithms.varied}
    return arrays | ({} if direction is None else {"direction": direction})


def _member(space: InputSpace, arrays: dict[str, Any]) -> Member:
    if "thetas" in arrays:
        pairs = tuple(arrays.pop(name) for name in sorted(arrays) if name.startswith("pairs"))
        return LocalMember(space, pairs=pairs, warp=Warp(*arrays.pop("warp")), **arrays)
    basis = IndexSet(space.dimension, arrays.pop("inputs"), arrays.pop("powers"))
    if "runs" in arrays:
        return SparseMember(space, basis, **arrays)
    features = Features(basis, Logarithms(space, arrays.pop("varies")), arrays.pop("direction", None))
    return SmoothMember(features, warp=Warp(*arrays.pop("warp")), **arrays)


def to_bytes(surrogate: BayesianSurrogate) -> bytes:
    """All of the surrogate but its inputs and its expansion, which are stored as for any solver."""
    weights, members = zip(*surrogate.ensemble.members, strict=True)
    arrays = {f"{n}/{name}": one for n, member in enumerate(members) for name, one in _arrays(member).items()}
    scales = surrogate.centre, surrogate.spread, surrogate.unexplained_std, *(surrogate.moments or ())
    np.savez(archive := BytesIO(), allow_pickle=False, weights=weights, scales=scales, **arrays)
    return archive.getvalue()


def from_bytes(content: bytes, space: InputSpace, expansion: Expansion) -> BayesianSurrogate:
    """The inverse of `to_bytes`."""
    archive, members = np.load(BytesIO(content)), []
    for n, weight in enumerate(archive["weights"].tolist()):
        own = {name.split("/")[1]: archive[name][()] for name in archive if name.startswith(f"{n}/")}
        members.append((weight, _member(space, own)))
    centre, spread, unexplained, *moments = archive["scales"].tolist()
    return BayesianSurrogate(
        space, Ensemble(members), centre, spread, expansion, unexplained, tuple(moments) or None
    )
