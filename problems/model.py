"""The interface of a model: anything that turns a point into outputs."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatch
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

type Array = NDArray[np.float64]


class Settings(BaseModel):
    """A validated, immutable section of a study file. Unknown keys and non-finite numbers are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class ModelError(ValueError):
    """The model cannot run at any point. The study stops, and no run is recorded as failed."""


class RunFailed(Exception):
    """One run gave no result. The message is stored as its reason, and its first line is the summary."""


class HasMedian(Protocol):
    """All that a model may ask of an input's distribution."""

    def median(self) -> float: ...

    def quantile(self, probability: float) -> float: ...


class Model(ABC):
    """A simulation or function whose outputs are studied.

    It is pickled and sent to a worker with every task, so it should hold paths and not data. The harness
    calls `prepare` before the first run, `load` in each worker, and then `run`.
    """

    vectorised: bool = False
    """Whether `run` takes many points at once."""

    runs_user_code: bool = False
    """Whether a run can crash or hang the process that calls it."""

    in_rank: bool = False
    """Whether the user's code must run in an MPI rank's own process, and not in a child process."""

    timeout: float | None = None
    """Seconds allowed per run. The harness enforces it if `runs_user_code`; otherwise the model must."""

    cores_per_run: int = 1

    warm_starts: bool = False
    """Whether runs start from the nominal solution, which makes the nominal run unlike the others."""

    def set_inputs(self, inputs: Mapping[str, HasMedian]) -> None:  # noqa: B027
        """Receive the inputs' distributions from `Problem`, for a model that needs the nominal point."""

    @abstractmethod
    def fingerprint(self) -> dict[str, str]:
        """The parts that make the simulation what it is. Stored runs are reused while they stay the same.

        Returns:
            A digest or a text for each part, under the name by which a change is reported.
        """

    def meanings(self) -> dict[str, str]:
        """A second digest for some parts. A part that keeps either of its two has not changed."""
        return {}

    def readers(self) -> dict[str, str]:
        """How each output is read from a finished run, by its name. Empty if the model names its outputs."""
        return {}

    def taken(self) -> Collection[str]:
        """The names of the inputs and the derived values that it uses."""
        return ()

    def output_names(self) -> Collection[str] | None:
        """The names of all the outputs that it may give, if those can be told without a run."""
        return None

    def axes(self) -> dict[str, str]:
        """For each curve whose positions may differ from run to run, the output that holds them."""
        return {}

    def defaults(self) -> dict[str, object]:
        """The values that the model takes for arguments that it is not given."""
        return {}

    def prepare(self, folder: Path) -> None:  # noqa: B027
        """Do the work that all runs share, such as meshing, before the model is sent to the workers.

        Args:
            folder: A folder for this model and its nominal point, which may not exist yet. It is kept after
                the command ends, and several shards may be preparing it at once.
        """

    def load(self) -> None:  # noqa: B027
        """Get this process ready to run, so that the time of a run does not include it."""

    @abstractmethod
    def run(self, x: Array, label: str) -> object:
        """Evaluate the model.

        Args:
            x: The point, as D physical values. A vectorised model gets N × D values.
            label: Identifies the run within the problem, and is safe to use as a file name.

        Returns:
            One output, or a dict of outputs by name. Each is a number, or an array for a field. Those of a
            vectorised model have a first axis of length N. In the dict, a `RunFailed` stands for an output
            that cannot be read, and says why.

        Raises:
            RunFailed: If this point gave no result.
            ModelError: If no point could.
        """


def nominal_point(inputs: Mapping[str, HasMedian]) -> Array:
    """The D medians of the inputs. Unlike a mean, a median exists for every distribution."""
    return np.array([one.median() for one in inputs.values()])


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known word nearest to `word`, after a space. Empty if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.5)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's contents, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def listed_files(patterns: Iterable[str], folder: Path) -> dict[str, Path]:
    """The files of the names, folders and glob patterns under `model.files`, by their parts' names."""
    files = {}
    for pattern in patterns:
        exact = folder / pattern
        base = Path(exact.anchor) if Path(pattern).is_absolute() else folder
        matches = [exact] if exact.exists() else sorted(base.glob(pattern.lstrip("/")))
        if not matches:
            raise ModelError(f"model.files: nothing matches {pattern!r} in {base}")
        for match in matches:
            for path in sorted(match.rglob("*")) if match.is_dir() else [match]:
                if path.is_file() and "__pycache__" not in path.parts:
                    files[f"file {path.relative_to(base)}"] = path
    return files


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches the relative path, one of its folders, or its last part."""
    path = Path(name)
    forms = [name, path.name, *map(str, path.parents[:-1])]
    return any(fnmatch(form, pattern.rstrip("/")) for pattern in patterns for form in forms)
