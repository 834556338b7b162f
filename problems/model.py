"""The interface between the harness and anything that turns input values into outputs."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

type Array = NDArray[np.float64]


class Settings(BaseModel):
    """A table of a study file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class ModelError(ValueError):
    """The model cannot run at any point. The study stops, and no run is recorded as failed."""


class RunFailed(Exception):
    """One run gave no result. The message is stored as its reason, and its first line is the summary."""


class HasMedian(Protocol):
    """All that a model may ask of an input's distribution."""

    def median(self) -> float: ...


class Model(ABC):
    """Instances travel to the workers by pickle with every task, so they hold paths and not data."""

    vectorised: bool = False
    """Whether `run` takes many points at once."""

    runs_user_code: bool = False
    """Whether a run can crash or hang the process that calls it."""

    in_rank: bool = False
    """Whether that code must run in an MPI rank itself, and not in a child of it."""

    timeout: float | None = None
    """Seconds allowed per run. The harness enforces it where `runs_user_code`; other models do so."""

    cores_per_run: int = 1

    warm_starts: bool = False
    """Whether runs start from the nominal solution, which makes the nominal run unlike the others."""

    def set_inputs(self, inputs: Mapping[str, HasMedian]) -> None:  # noqa: B027
        """Learn the distributions of the inputs. `Problem` calls this."""

    @abstractmethod
    def fingerprint(self) -> dict[str, str]:
        """Everything that can change an output, by the name under which a change is reported."""

    def prepare(self, folder: Path) -> None:  # noqa: B027
        """Do the work that all runs share, before the first of them and before the model is pickled.

        `folder` belongs to this model and these inputs, and may not exist yet. It outlives the command,
        and several shards may be preparing it at once.
        """

    def load(self) -> None:  # noqa: B027
        """Get this process ready to run, so that the time of a run does not include it."""

    @abstractmethod
    def run(self, x: Array, label: str) -> object:
        """Return a number, or a dict of named numbers, for the D physical values in `x`.

        A vectorised model gets N × D values and returns N numbers per output. `label` identifies the
        run within the problem, and is fit for a file name.
        """


def nominal_point(inputs: Mapping[str, HasMedian]) -> Array:
    """The medians, which every distribution has."""
    return np.array([one.median() for one in inputs.values()])


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to end an error message with, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.5)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def listed_files(patterns: Iterable[str], folder: Path) -> dict[str, str]:
    """Digest the files, folders and glob patterns that a study lists under `model.files`."""
    digests = {}
    for pattern in patterns:
        exact = folder / pattern
        base = Path(exact.anchor) if Path(pattern).is_absolute() else folder
        matches = [exact] if exact.exists() else sorted(base.glob(pattern.lstrip("/")))
        if not matches:
            raise ModelError(f"model.files: nothing matches {pattern!r} in {base}")
        for match in matches:
            for path in sorted(match.rglob("*")) if match.is_dir() else [match]:
                if path.is_file() and "__pycache__" not in path.parts:
                    digests[f"file {path.relative_to(base)}"] = file_digest(path)
    return digests
