"""A user's Python function as a model."""

import inspect
import os
import traceback
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, Field, PositiveFloat

from problems.arguments import Arguments
from problems.model import Array, Model, ModelError, file_digest, listed_files, matches
from problems.problem import ModelSettings
from problems.python.audit import Observer, library_uses
from problems.python.local_modules import LocalModules
from problems.python.returned_names import returned_names
from problems.usage.ledger import Ledger, WatchedModel
from problems.usage.meaning import python_meaning
from problems.usage.uses import PYTHON, Kind, Surroundings


def _taken(function: Callable[..., object], arguments: Arguments) -> list[str] | None:
    """The names by which the function takes its values, or None if it takes all inputs as one array."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return None
    parameters = signature.parameters
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    derived = [name for name in arguments.derived if takes_all or name in parameters]
    excused = {*arguments.behind(derived), *arguments.optional}
    names = [name for name in arguments.inputs if takes_all or name in parameters or name not in excused]
    try:
        signature.bind(**dict.fromkeys([*names, *derived]))
    except TypeError as mismatch:
        required = [
            p for p in parameters.values() if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD
        ]
        if len(required) == 1 and not set(parameters) & set(arguments.names):
            return None
        title = getattr(function, "__name__", "the model")
        raise ModelError(
            f"{title}({', '.join(parameters)}) does not take the inputs {', '.join(names)}: "
            f"{mismatch}. Name its arguments after the inputs, or give it a single array argument"
        ) from None
    return [*names, *derived]


class FunctionModel(Model):
    """A Python callable as a model.

    Args:
        function: Takes one argument for each input, by name, or all inputs as one array.
        names: What it is given at a point, or the names of the D inputs.
        vectorised: Whether it takes N points at once, as arrays of length N or as one N × D array.
    """

    runs_user_code = True

    def __init__(
        self, function: Callable[..., object], names: Arguments | Sequence[str], vectorised: bool
    ) -> None:
        self.function, self.vectorised = function, vectorised
        self._names = _taken(function, arguments := Arguments.of(names))
        self.arguments, self.takes_one_array = arguments.only_for(self._names or ()), self._names is None
        if self.takes_one_array and (others := self.arguments.not_numbers):
            raise ModelError(
                f"the model takes one array, which cannot hold {others[0]}. Name its arguments after the "
                f"inputs: {', '.join(self.arguments.inputs)}"
            )

    def fingerprint(self) -> dict[str, str]:
        return {"function": repr(self.function)}

    def taken(self) -> Collection[str]:
        return self.arguments.behind(self._names or self.arguments.inputs)

    def defaults(self) -> dict[str, object]:
        parameters = () if self.takes_one_array else inspect.signature(self.function).parameters.values()
        return {one.name: one.default for one in parameters if isinstance(one.default, int | float | str)}

    def run(self, x: Array, label: str = "") -> object:
        # The function gets copies, since it may change them and the points are stored afterwards.
        if self._names is not None:
            values = self.arguments.at(x)
            return self.function(
                **values if len(values) == len(self._names) else {n: values[n] for n in self._names}
            )
        if self.arguments.are_the_point:
            return self.function(x.copy())
        return self.function(np.stack(np.broadcast_arrays(*self.arguments.at(x).values()), -1, dtype=float))


_loaded: dict[str, tuple[LocalModules, FunctionModel]] = {}
"""The models that this process has imported. Modules cannot be pickled along with a `FileModel`."""


class FileModel(WatchedModel):
    """A function in a user's file as a model. Each process imports the file for itself.

    Args:
        arguments: What the function is given at a point.
        folder: The study file's folder, which is the function's working directory.
    """

    runs_user_code = True

    def __init__(self, settings: PythonSettings, arguments: Arguments, folder: Path) -> None:
        file, _, self.function_name = settings.python.rpartition(":")
        if not file or not self.function_name.isidentifier():
            raise ModelError(f'model.python must look like "model.py:function", not {settings.python!r}')
        self.path = (folder / file).resolve()
        if not self.path.is_file():
            raise ModelError(f"model.python: there is no file {self.path}")
        if settings.in_rank and settings.timeout:
            raise ModelError("model.timeout needs a subprocess, which model.in_rank rules out. Leave one out")
        self.arguments, self.folder, self.exclude = arguments, folder.resolve(), settings.exclude
        self.vectorised, self.timeout, self.in_rank = settings.vectorised, settings.timeout, settings.in_rank
        self.spot_check = settings.spot_check
        self.ledger = Ledger(Surroundings(self.folder, os.environ.get("PATH", os.defpath)))
        self._code: dict[Path, str] = {}
        """What each source file meant when the study began."""
        with self._observer() as seen:
            modules, model = self._import()
        local, imported = modules.imports()
        sources = {f"module {name}": path for name, path in local.items()} | {
            f"file {self.path.name}": self.path
        }
        self._code = {path: _code_of(path) for path in sources.values()}
        self._meanings = {name: self._code[path] for name, path in sources.items()}
        listed = listed_files(settings.files, self.folder)
        self._fingerprint = {
            "function": self.function_name,
            **{name: file_digest(path) for name, path in sources.items()},
            **{name: self.ledger.declare(path) for name, path in listed.items() if name not in sources},
            **({"the order of the array": ", ".join(arguments.inputs)} if model.takes_one_array else {}),
            **model.arguments.fingerprint(),
        }
        libraries = library_uses(imported - local.keys(), Kind.LIBRARY)
        data = [use for use in seen.uses if self.folder / use.name not in self._code]
        self.ledger.foresee([PYTHON, *libraries, *data], seen.written)
        self._defaults, self._taken = model.defaults(), model.taken()
        given = arguments.names, arguments.constants, arguments.words, sorted(arguments.whole)
        self._identity = ascii((self.path, self.folder, given, self.vectorised, self._fingerprint))
        _loaded[self._identity] = modules, model

    def _is_no_data(self, path: Path) -> bool:
        return path in self._code or bool(
            self.exclude and matches(os.path.relpath(path, self.folder), self.exclude)
        )

    def _observer(self) -> Observer:
        return Observer(self.ledger.surroundings, self._is_no_data, self.ledger.note_written)

    def _import(self) -> tuple[LocalModules, FunctionModel]:
        modules = LocalModules(self.path, self.folder)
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
        return modules, FunctionModel(namespace[self.function_name], self.arguments, self.vectorised)

    def fingerprint(self) -> dict[str, str]:
        return self._fingerprint

    def meanings(self) -> dict[str, str]:
        return self._meanings

    def defaults(self) -> dict[str, object]:
        return self._defaults

    def taken(self) -> Collection[str]:
        return self._taken

    def output_names(self) -> Collection[str] | None:
        return returned_names(self.path, self.function_name)

    def _check_code(self) -> None:
        for path, code in self._code.items():
            if not path.is_file() or _code_of(path) != code:
                raise ModelError(f"{path} changed while the study was running. Run the study again")

    def load(self) -> None:
        if self._identity not in _loaded:
            self._check_code()
            _loaded[self._identity] = self._import()
            self.ledger.check_unchanged()

    def run(self, x: Array, label: str) -> object:
        self.load()
        modules, model = _loaded[self._identity]
        seen, imported = self._observer(), modules.count
        try:
            with modules.active(), seen:
                return model.run(x, label)
        finally:
            # A failure counts too: it may be for lack of a file that is supplied later.
            self.ledger.note_run(seen.uses, seen.written)
            if modules.count != imported:
                self._check_code()


def _code_of(path: Path) -> str:
    return python_meaning(path) or file_digest(path)


class PythonSettings(ModelSettings):
    """The `model` section that has the key `python`, as in `model.python = "model.py:function"`."""

    python: str
    vectorised: bool = Field(False, validation_alias=AliasChoices("vectorised", "vectorized"))
    timeout: PositiveFloat | None = None
    in_rank: bool = False
    files: list[str] = Field(default_factory=list)
    exclude: list[str] = Field(default_factory=list)
    """Globs of files that the function reads, and that do not affect its outputs."""
    spot_check: bool = True

    def build(self, names: Arguments | Sequence[str], folder: Path) -> Model:
        return FileModel(self, Arguments.of(names), folder)
