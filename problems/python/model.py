"""A user's Python function as a model."""

import inspect
import traceback
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import AliasChoices, Field, PositiveFloat

from problems.model import Array, Model, ModelError, file_digest, listed_files
from problems.problem import ModelSettings
from problems.python.local_modules import LocalModules

if TYPE_CHECKING:  # Random fields need scipy.stats, which is slow to import.
    from problems.field_inputs import Fields


def _takes_one_array(function: Callable[..., object], names: Sequence[str]) -> bool:
    """Whether the function takes all inputs as one array, as opposed to one argument per input."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return True
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as mismatch:
        parameters = signature.parameters.values()
        required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
        if len(required) == 1 and not set(signature.parameters) & set(names):
            return True
        title = getattr(function, "__name__", "the model")
        raise ModelError(
            f"{title}({', '.join(signature.parameters)}) does not take the inputs {', '.join(names)}: "
            f"{mismatch}. Name its arguments after the inputs, or give it a single array argument"
        ) from None
    return False


class FunctionModel(Model):
    """A Python callable as a model.

    Args:
        function: Takes one argument for each input, by name, or all inputs as one array.
        names: The names of the D inputs.
        vectorised: Whether it takes N points at once, as arrays of length N or as one N × D array.
    """

    runs_user_code = True

    def __init__(self, function: Callable[..., object], names: Sequence[str], vectorised: bool) -> None:
        self.function = function
        self.names = tuple(names)
        self.vectorised = vectorised
        self.takes_one_array = _takes_one_array(function, names)

    def fingerprint(self) -> dict[str, str]:
        return {"function": repr(self.function)}

    def run(self, x: Array, label: str) -> object:
        # The function gets copies, since it may change them and the points are stored afterwards.
        if self.takes_one_array:
            return self.function(x.copy())
        values = x.T.copy() if self.vectorised else x.tolist()
        return self.function(**dict(zip(self.names, values, strict=True)))


_loaded: dict[tuple[Any, ...], tuple[LocalModules, FunctionModel]] = {}
"""The models that this process has imported. Modules cannot be pickled along with a `FileModel`."""


class FileModel(Model):
    """A function in a user's file as a model. Each process imports the file for itself.

    Args:
        names: The names of the scalar inputs.
        folder: The study file's folder.
        fields: The random fields among the inputs, if there are any.
    """

    runs_user_code = True

    def __init__(
        self, settings: PythonSettings, names: Sequence[str], folder: Path, fields: Fields | None = None
    ) -> None:
        file, _, self.function_name = settings.python.rpartition(":")
        if not file or not self.function_name.isidentifier():
            raise ModelError(f'model.python must look like "model.py:function", not {settings.python!r}')
        self.path = (folder / file).resolve()
        if not self.path.is_file():
            raise ModelError(f"model.python: there is no file {self.path}")
        if settings.in_rank and settings.timeout:
            raise ModelError("model.timeout needs a subprocess, which model.in_rank rules out. Leave one out")
        self.names, self.fields = tuple(names), fields
        self.vectorised, self.timeout, self.in_rank = settings.vectorised, settings.timeout, settings.in_rank
        modules, model = self._import()
        sources = {f"module {name}": path for name, path in modules.imported_files().items()}
        sources[f"file {self.path.name}"] = self.path
        self.digests = {path: file_digest(path) for path in sources.values()}
        self._fingerprint = {
            "function": self.function_name,
            **{name: self.digests[path] for name, path in sources.items()},
            **listed_files(settings.files, folder),
            **(fields.fingerprint if fields else {}),
        }
        self._identity = (self.path, self.names, self.vectorised, *self._fingerprint.values())
        _loaded[self._identity] = modules, model

    def _import(self) -> tuple[LocalModules, FunctionModel]:
        modules = LocalModules(self.path)
        try:
            namespace = vars(modules.load())
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(self.path)]
            place = f"{self.path}{lines[-1] if lines else ''}"
            raise ModelError(f"{place} cannot be imported: {type(error).__name__}: {error}") from None
        if not callable(namespace.get(self.function_name)):
            functions = [name for name, value in namespace.items() if inspect.isfunction(value)]
            nearest = get_close_matches(self.function_name, functions, n=1, cutoff=0)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            raise ModelError(f"{self.path} has no function {self.function_name!r}.{hint}")
        function = namespace[self.function_name]
        wrapped = self.fields.wrap(function) if self.fields else function
        return modules, FunctionModel(wrapped, self.names, self.vectorised)

    def fingerprint(self) -> dict[str, str]:
        return self._fingerprint

    def load(self) -> None:
        if self._identity not in _loaded:
            for path, digest in self.digests.items():
                if not path.is_file() or file_digest(path) != digest:
                    raise ModelError(f"{path} changed while the study was running. Run the study again")
            _loaded[self._identity] = self._import()

    def run(self, x: Array, label: str) -> object:
        self.load()
        modules, model = _loaded[self._identity]
        with modules.active():
            return model.run(x, label)


class PythonSettings(ModelSettings):
    """The `model` section that has the key `python`, as in `model.python = "model.py:function"`."""

    python: str
    vectorised: bool = Field(False, validation_alias=AliasChoices("vectorised", "vectorized"))
    timeout: PositiveFloat | None = None
    in_rank: bool = False
    files: list[str] = Field(default_factory=list)

    def build(self, names: Sequence[str], folder: Path) -> Model:
        return FileModel(self, names, folder)
