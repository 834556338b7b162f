"""The runs of an earlier problem of the same simulation, with the inputs and outputs of the present one."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from harness.storage.runs import Runs, joined
from harness.study.plan import ProblemEntry
from problems.external.folder_model import FolderModel, Readings
from problems.inputs.distributions import input_from
from problems.model import Model, RunFailed
from solvers.arrays import Array, finite_rows
from solvers.inputs.declared_correlation import pairs

_UNREADABLE = "output "
"""How the reason begins for a run of which no output could be read."""


def _columns_of(name: str, values: Mapping[str, Array], readers: Mapping[str, str]) -> list[str]:
    """The suffixes of an output's columns: none for itself, and one such as ".time" for its positions."""
    own = (one for one in values if one == name or (one.startswith(f"{name}.") and one not in readers))
    return [one.removeprefix(name) for one in own]


def _recoded(column: Array, old: list[Any] | None, new: list[Any] | None) -> Array:
    """A word's number is its place among its input's words, which may have changed."""
    if not (old and new) or old == new:
        return column
    codes = np.array([*(new.index(word) if word in new else np.nan for word in old), np.nan])
    return np.asarray(codes[np.nan_to_num(column, nan=-1).astype(int)])


class Translation:
    """From the runs of `source` to those of `target`.

    Args:
        model: The target's model, which reads further outputs from the files that runs have left.
        kept: The folder of the source's whole runs, if it is of format version 1.

    Attributes:
        is_possible: Whether the source's runs have a value for every input, and the same constants.
        freed: The inputs that were constant in the source.
    """

    def __init__(self, source: ProblemEntry, target: ProblemEntry, model: Model, kept: Path | None) -> None:
        self.source, self.target, self._model, self._kept = source, target, model, kept
        before, after = (
            {
                name: one
                for name, one in (model.defaults() | entry.constants).items()
                if name not in entry.inputs
            }
            for entry in (source, target)
        )
        self.freed = {name: before.pop(name, None) for name in target.inputs if name not in source.inputs}
        words = [
            {
                name: input_from(one).words
                for name, one in entry.inputs.items()
                if "values" in one and one["distribution"] == "discrete"
            }
            for entry in (source, target)
        ]
        self._old_words, self._new_words = words
        for name, value in self.freed.items():
            if own := self._new_words.get(name):
                self.freed[name] = own.index(value) if value in own else None
        are_numbers = all(isinstance(one, int | float) for one in self.freed.values())
        keeps_words = all(
            bool(self._old_words.get(name)) == bool(self._new_words.get(name)) for name in source.inputs
        )
        has_inputs = are_numbers and keeps_words and source.inputs.keys() <= target.inputs.keys()
        self.is_possible = has_inputs and before == after
        by_reader = {reader: name for name, reader in source.readers.items()}
        self._old_names = {name: by_reader.get(reader) for name, reader in target.readers.items()}
        self.to_read = [name for name, old in self._old_names.items() if old is None]
        """The outputs that the source's runs were not asked for."""

    @cached_property
    def keeps_distribution(self) -> bool:
        """Whether the inputs differ at most in their order."""
        if self.source.inputs != self.target.inputs:
            return False
        before, after = (
            {(frozenset(pair[:2]), *pair[2:]) for pair in pairs(one.correlation, list(one.inputs))}
            for one in (self.source, self.target)
        )
        return before == after

    def points(self, x: Array) -> Array:
        """The source's N × D points as the target's, with NaN for a word that it no longer has."""
        place = {name: d for d, name in enumerate(self.source.inputs)}
        columns = [
            _recoded(x[:, place[name]], self._old_words.get(name), self._new_words.get(name))
            if name in place
            else np.full(len(x), self.freed[name], float)
            for name in self.target.inputs
        ]
        return np.column_stack(columns)

    def source_points(self, x: Array) -> Array:
        """The inverse of `points`."""
        place = {name: d for d, name in enumerate(self.target.inputs)}
        return np.column_stack(
            [
                _recoded(x[:, place[name]], self._new_words.get(name), self._old_words.get(name))
                for name in self.source.inputs
            ]
        )

    def _renamed(self, runs: Runs) -> Runs:
        if not self.target.readers:
            return runs
        known = {new: old for new, old in self._old_names.items() if old}
        values = {
            new + suffix: runs.values[old + suffix]
            for new, old in known.items()
            for suffix in _columns_of(old, runs.values, self.source.readers)
        }
        unread = {
            i: {new: why[old] for new, old in known.items() if old in why} for i, why in runs.unread.items()
        }
        return replace(runs, values=values, unread={i: why for i, why in unread.items() if why})

    def _with_readings(self, run: Runs, readings: Readings) -> Runs:
        (index,) = run.index.tolist()
        old = {} if run.failures else run.values
        unread = run.unread.get(index, {}) | {
            n: str(v) for n, v in readings.items() if isinstance(v, RunFailed)
        }
        new = {name: np.full(1, np.nan) if name in unread else _row(one) for name, one in readings.items()}
        both = old | new
        values = {
            name + suffix: both[name + suffix]
            for name in self.target.readers
            for suffix in _columns_of(name, both, self.target.readers)
        }
        if unread.keys() >= self.target.readers.keys():
            return replace(run, values={}, failures={index: next(iter(unread.values()))}, unread={})
        return replace(run, values=values, failures={}, unread={index: unread} if unread else {})

    def _read_again(self, run: Runs, stream: str) -> Runs | None:
        (index,) = run.index.tolist()
        if run.failures and not run.failures[index].startswith(_UNREADABLE):
            return run
        assert isinstance(self._model, FolderModel)
        names = list(self.target.readers) if run.failures else self.to_read
        whole = self._kept and self._kept / f"{stream}-{index}"
        readings = self._model.read_again(run.x[0], names, whole)
        return None if readings is None else self._with_readings(run, readings)

    def runs(self, runs: Runs, stream: str) -> Runs:
        """A stream's runs, without those of which an output can no longer be read."""
        origins = dict.fromkeys(runs.index.tolist(), self.source.key) | runs.origins
        runs = self._renamed(replace(runs, x=self.points(runs.x), origins=origins))
        runs = runs[finite_rows(runs.x)] if self._new_words else runs
        if not self.to_read:
            return runs
        read = (self._read_again(runs[np.array([row])], stream) for row in range(len(runs)))
        return joined([*filter(None, read)] or [runs[np.empty(0, int)]])


def _row(value: object) -> Array:
    numbers = np.ravel(np.asarray(value, float))
    return numbers[None] if len(numbers) > 1 else numbers
