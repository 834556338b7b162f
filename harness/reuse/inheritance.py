"""Starting a new problem's streams with the runs of an earlier problem of the same simulation.

Each earlier run keeps its place in its stream as far as the new distribution allows, by a maximal coupling.
So a drawn stream is still an exact sample, and serves every solver. It is done once, and stored, so that no
result depends on when it was done.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from harness.reuse.translation import Translation
from harness.storage.records import VALIDATION, Records, StreamId
from harness.storage.runs import Runs
from harness.study.input_section import space_of
from solvers.arrays import Array, Mask
from solvers.inputs.coupling import log_density, replacements, staying_chance
from solvers.inputs.designs import seed_from
from solvers.inputs.space import InputSpace

_STAYING_ON_A_SLICE = 0.5
"""The share of chosen runs that keep their places when a constant has become uncertain. No drawn run does."""
_FARTHEST_SPARE_SCORE = 3.5
"""A run whose changed input lies further out than this normal score would teach a fit the wrong region."""


class Inheritance:
    """What a new problem can take from one earlier problem.

    Args:
        translation: From that problem to the new one.
        space: The new inputs.
        stored: What the folder holds of the earlier problem.
        lineages: Those of the solvers that take any points. Others need the very points that they chose.
    """

    def __init__(
        self, translation: Translation, space: InputSpace, stored: Records, lineages: Collection[str]
    ) -> None:
        self.translation, self._space, self._stored, self._lineages = translation, space, stored, lineages
        source, target = translation.source, translation.target
        self._is_in_order = translation.keeps_distribution and list(source.inputs) == list(target.inputs)
        self._changed = [
            d for d, (name, one) in enumerate(target.inputs.items()) if source.inputs.get(name) != one
        ]
        self._streams = {stream: runs for stream, runs in stored.all_runs() if self._suits(stream)}

    def _suits(self, stream: StreamId) -> bool:
        return self._is_in_order or stream.lineage is None or stream.lineage in self._lineages

    @cached_property
    def _source_space(self) -> InputSpace:
        return space_of(self.translation.source)

    @cached_property
    def _lacks_densities(self) -> bool:
        """Whether the two distributions cannot be coupled, as when a constant is freed."""
        spaces = self._source_space, self._space
        discrete = [{space.names[d] for d in space.levels} for space in spaces]
        correlated = any(space.copula and space.are_discrete[space.copula.inputs].any() for space in spaces)
        return bool(self.translation.freed or discrete[0] != discrete[1] or correlated)

    def _log_p(self, x: Array) -> Array:
        return log_density(self._source_space, self.translation.source_points(x))

    def _chances(self, stream: StreamId, x: Array) -> Array:
        """Each run's chance of keeping its place."""
        if self.translation.keeps_distribution:
            return np.ones(len(x))
        if self._lacks_densities:
            return np.where(self._is_relevant(x) & (not stream.is_drawn), _STAYING_ON_A_SLICE, 0.0)
        log_q = log_density(self._space, x)
        return np.where(np.isfinite(log_q), staying_chance(self._log_p(x), log_q), 0.0)

    def _is_relevant(self, x: Array) -> Mask:
        relevant = np.isfinite(log_density(self._space, x))
        z = self._space.to_standard(x[relevant])
        scores = [np.abs(self._space.marginals[d].to_score(z[:, d])) for d in self._changed]
        relevant[relevant] = np.max([np.zeros(len(z)), *scores], axis=0) <= _FARTHEST_SPARE_SCORE
        return relevant

    @cached_property
    def worth(self) -> float:
        """The number of runs that are expected to keep their places, and a little for the others."""
        worth = 0.0
        for stream, runs in self._streams.items():
            x = self.translation.points(runs.x)
            worth += 1e-3 * self._is_relevant(x).sum()
            worth += 0 if stream.is_spare else self._chances(stream, x).sum()
        blocks = (block for blocks in self._stored.blocks.values() for block in blocks.values())
        return worth + self.translation.keeps_distribution * sum(one.stop - one.start for one in blocks)

    def _take(self, stream: StreamId, old: Runs, records: Records) -> None:
        new, x = StreamId(self.translation.target.key, stream.name), self.translation.points(old.x)
        rng = np.random.default_rng(seed_from(stream.name, self.translation.target.distribution_key))
        stays = rng.random(int(old.index.max()) + 1)[old.index] < self._chances(stream, x)
        if stream.is_spare:
            records.add_runs(new, self.translation.runs(old[self._is_relevant(x)].successes(), stream.name))
            return
        records.add_runs(new, kept := self.translation.runs(old[stays], stream.name))
        if stream.name != VALIDATION:
            spare = old[~stays & ~old.failed & self._is_relevant(x)]
            records.add_runs(new.spare, self.translation.runs(spare, stream.name))
        if (
            stream.is_drawn
            and stays.any()
            and not self._is_in_order
            and (len(kept) or not self.translation.to_read)
        ):
            x[~stays] = replacements(self._space, self._log_p, int((~stays).sum()), rng)
            records.batches[new] = np.full((old.index.max() + 1, x.shape[1]), np.nan)
            records.batches[new][old.index] = x

    def records(self) -> Records:
        """The new problem's first records."""
        records, key = Records(), self.translation.target.key
        for stream, runs in self._streams.items():
            self._take(stream, runs, records)
        if not self.translation.keeps_distribution:
            return records
        for stream, x in self._stored.batches.items() if records.runs else ():
            if self._suits(stream) and (new := StreamId(key, stream.name)) not in records.batches:
                records.batches[new] = self.translation.points(x)
                records.histories[new] = self._stored.histories.get(stream, "")
        records.blocks = {
            StreamId(key, one.name): dict(blocks) for one, blocks in self._stored.blocks.items()
        }
        return records


def inherited(candidates: Sequence[Inheritance]) -> Records:
    """The records from the candidate that gives most runs. Of equals, the first that needs no files."""
    for one in sorted(candidates, key=lambda one: (-round(one.worth, 6), bool(one.translation.to_read))):
        if one.worth and (records := one.records()):
            return records
    return Records()
