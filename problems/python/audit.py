"""Seeing what Python code uses, through the interpreter's audit events (PEP 578)."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from problems.python.local_modules import OUR_PACKAGES, is_installed, is_local
from problems.usage.secrets import is_credential
from problems.usage.uses import GENERAL_LIBRARIES, Kind, Stamp, Surroundings, Use, library_files, stamp_of

_READ_THROUGH_PYTHON = frozenset({"numpy", "scipy", "pandas", "matplotlib"})
"""These have compiled code, but open their files as Python code does."""
_STARTS_PROGRAMS = "the model starts other programs"
_OUT_OF_SIGHT = {
    **dict.fromkeys(
        ["subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork"], _STARTS_PROGRAMS
    ),
    "_posixsubprocess.fork_exec": _STARTS_PROGRAMS,
    "ctypes.dlopen": "the model calls compiled code",
    "socket.connect": "the model calls a server",
    "sqlite3.connect": "the model reads a database",
}
_EVENTS = frozenset({"open", "os.rename", "os.listdir", "os.scandir", *_OUT_OF_SIGHT})
_NO_DATA = ("/proc/", "/sys/", "/dev/")
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT

_observer: Observer | None = None


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    global _observer
    if _observer and event in _EVENTS:
        # The observer opens files of its own.
        observer, _observer = _observer, None
        try:
            observer.see(event, arguments)
        except OSError, ValueError, TypeError:
            pass
        finally:
            _observer = observer


@cache
def _install() -> None:
    """A hook cannot be removed, so there is one for the process."""
    sys.addaudithook(_hook)


class _ObservedEnvironment(os._Environ):  # type: ignore[type-arg]
    """Reading a variable raises no audit event, so `os.environ` has this class while a model runs."""

    def __getitem__(self, name: str) -> Any:
        if _observer and isinstance(name, str):
            _observer.variables.add(name)
        return super().__getitem__(name)

    def __setitem__(self, name: str, value: str) -> None:
        if _observer:
            _observer.set_variables.add(name)
        super().__setitem__(name, value)


@cache
def _reads_unseen(library: str) -> bool:
    return library not in _READ_THROUGH_PYTHON and (
        library in GENERAL_LIBRARIES
        or any(path.name.endswith(tuple(EXTENSION_SUFFIXES)) for path in library_files(library))
    )


def library_uses(modules: Iterable[str], kind: Kind) -> list[Use]:
    """The uses that importing these modules amounts to. The standard library and this project make none."""
    uses = []
    for name in sorted(
        {one.partition(".")[0] for one in modules} - {*sys.stdlib_module_names, *OUR_PACKAGES}
    ):
        if name in GENERAL_LIBRARIES or ((files := library_files(name)) and not is_local(str(files[0]))):
            uses.append(Use(Kind.LIBRARY if name in GENERAL_LIBRARIES else kind, name))
            if kind is Kind.LIBRARY and _reads_unseen(name):
                uses.append(Use(Kind.UNSEEN, f"the model calls the compiled code of {name}"))
    return uses


def _caller() -> str:
    """The file of the code that raised the event. The import system lists folders, and reads modules."""
    return sys._getframe(3).f_code.co_filename


class Observer:
    """A context in which all that Python code opens, starts and looks up is collected.

    Args:
        ignores: Whether a file is none of the model's data.
        on_write: Called before a file is written.
    """

    def __init__(
        self, surroundings: Surroundings, ignores: Callable[[Path], bool], on_write: Callable[[Use], None]
    ) -> None:
        self._surroundings, self._ignores, self._on_write = surroundings, ignores, on_write
        self.uses: dict[Use, Stamp] = {}
        """Each file has the stamp with which it was first opened."""
        self.written: set[Use] = set()
        self.variables: set[str] = set()
        self.set_variables: set[str] = set()

    def __enter__(self) -> Observer:
        global _observer
        _install()
        self._modules, self._outer = (len(sys.modules), next(reversed(sys.modules))), _observer
        self._class, os.environ.__class__ = type(os.environ), _ObservedEnvironment
        _observer = self
        return self

    def __exit__(self, *_: object) -> None:
        global _observer
        _observer, os.environ.__class__ = self._outer, self._class
        for name in self.variables - self.set_variables:
            if not is_credential(name, os.environ.get(name, "")):
                self.uses[Use(Kind.VARIABLE, name)] = None
        count, last = self._modules
        if len(sys.modules) != count:
            names = list(sys.modules)
            self._see_modules(names[names.index(last) + 1 :] if last in sys.modules else names[count:])

    def _see_modules(self, names: list[str]) -> None:
        files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in names}
        for file in files.values():
            if isinstance(file, str) and is_local(file):
                self._see_file(file)
                if not file.endswith(".py"):
                    self.uses[Use(Kind.UNSEEN, _OUT_OF_SIGHT["ctypes.dlopen"])] = None
        self.uses |= dict.fromkeys(library_uses([name for name in names if "." not in name], Kind.PACKAGE))

    def _see_file(self, name: Any, writes: bool = False, kind: Kind = Kind.FILE) -> None:
        if isinstance(name, int):
            return
        path = Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100
        if str(path).startswith(_NO_DATA) or is_installed(path) or self._ignores(path):
            return
        use = self._surroundings.file(path, kind)
        if writes and use not in self.written:
            self.written.add(use)
            self._on_write(use)
        elif not writes and use not in self.uses:
            self.uses[use] = stamp_of(path) if kind is Kind.FILE else None

    def _see_program(self, program: Any, arguments: Any) -> None:
        """Only the program itself is an input for sure. A file among its arguments may be its output."""
        name = os.fsdecode(program)
        if "/" in name:
            self._see_file(name)
        else:
            self.uses[Use(Kind.PROGRAM, name)] = None
        for word in map(os.fsdecode, arguments[1:2]):
            if word.endswith((".py", ".sh")):
                self._see_file(word)

    def see(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if not _caller().startswith("<frozen importlib"):
                self._see_file(arguments[0], writes=bool(arguments[2] & _WRITES))
                if arguments[2] & os.O_RDWR and not arguments[2] & (os.O_TRUNC | os.O_EXCL | os.O_CREAT):
                    self.uses[Use(Kind.UNSEEN, "the model opens a file to read and write it")] = None
        elif event == "os.rename":
            self._see_file(arguments[1], writes=True)
        elif event in ("os.listdir", "os.scandir"):
            if "importlib" not in _caller():
                self._see_file(arguments[0] or ".", kind=Kind.FOLDER)
        elif event != "ctypes.dlopen" or arguments[0]:
            self.uses[Use(Kind.UNSEEN, _OUT_OF_SIGHT[event])] = None
            with suppress(TypeError):
                if event == "subprocess.Popen" and arguments[2] is None:
                    self._see_program(arguments[0], arguments[1])
                elif event == "ctypes.dlopen" and "/" in os.fsdecode(arguments[0]):
                    self._see_file(arguments[0])
