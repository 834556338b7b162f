"""A saved surrogate: a file in the layout of results.h5 that has fits and no runs."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import h5py
import numpy as np

from harness.errors import BadInput
from harness.storage import hdf5
from harness.storage.distributions import described, rebuilt
from harness.storage.records import DONE, CellResult, Records, StudyRecord
from harness.storage.results import restored, stored
from harness.storage.store import write_whole
from harness.study.plan import GroupId, Plan, ProblemEntry
from solvers.fields.result import AnyResult
from solvers.inputs.space import InputSpace

_MARK = "saved surrogate"
"""It stands in the place of a study's text."""


def _entry(space: InputSpace) -> ProblemEntry:
    inputs = {}
    for d, (name, distribution) in enumerate(space.distributions.items()):
        try:
            if not isinstance(name, str):
                raise ValueError("its name must be text")
            levels = space.levels.get(d)
            inputs[name] = (
                {"levels": [[np.asarray(value).item(), weight] for value, weight in levels.given.items()]}
                if levels
                else described(distribution)
            )
        except ValueError as error:
            raise BadInput(f"cannot save the input {name!r}: {error}") from None
    return ProblemEntry("surrogate", {}, inputs, {}, {}, space.correlation)


def _records(results: Mapping[str, AnyResult]) -> Records:
    entry, *others = map(_entry, dict.fromkeys(result.space for result in results.values()))
    if any(other.key != entry.key for other in others):
        raise BadInput("the results have different inputs. Save each to a file of its own")
    records, group = Records(), GroupId(entry.key, "saved", 0)
    versions = json.dumps({name: version(name) for name in ("pce-harness", "numpy", "scipy")})
    now = datetime.now(UTC).isoformat(timespec="seconds")
    records.add_study(StudyRecord(_MARK, Plan([entry], [], [], [], 0).to_json(), versions, "", now, 0, 1))
    for name, result in results.items():
        outputs = (stored(name, result),)
        records.add_result(
            CellResult(
                name, group, "saved", "{}", 0, DONE, "", result.runs, result.failed_runs, outputs=outputs
            )
        )
    return records


def _read_records(path: Path) -> Records:
    records = Records()
    try:
        if not h5py.is_hdf5(path):
            raise BadInput(f"{path} is neither a results folder nor a file from save_surrogate")
        hdf5.read_into(records, path)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or error}") from None
    if [study.text for study in records.history] != [_MARK] or records.runs:
        raise BadInput(f"{path} is part of a study's results. Give its folder, where it is named results.h5")
    return records


def write(results: Mapping[str, AnyResult], path: Path) -> None:
    """It replaces an earlier saved surrogate, and nothing else."""
    if path.name == "results.h5":
        raise BadInput(f"{path}: that name is kept for a study's runs. Choose another")
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name a file, such as {path / 'surrogate.h5'}")
    image = hdf5.encode(_records(results))
    if path.exists() and path.stat().st_size:
        try:
            _read_records(path)
        except BadInput:
            raise BadInput(
                f"{path} exists and is not a saved surrogate, so it is kept. Choose another name"
            ) from None
    write_whole(path.resolve(), image)


def read(path: Path) -> dict[str, AnyResult]:
    records = _read_records(path)
    try:
        (entry,) = records.history[0].plan.problems
        space = InputSpace({name: rebuilt(table) for name, table in entry.inputs.items()}, entry.correlation)
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{path}: cannot rebuild the inputs: {error}") from None
    return {one.name: restored(space, cell, one) for cell in records.results.values() for one in cell.outputs}
