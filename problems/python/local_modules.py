"""Importing a user's Python file in isolation, and finding the local files that it imports."""

import importlib.util
import io
import os
import site
import sys
import sysconfig
import weakref
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from problems.usage.imports import imported_names

OUR_PACKAGES = ("harness", "problems", "solvers")


@cache
def _installed_folders() -> tuple[Path, ...]:
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    libraries += [*site.getsitepackages(), site.getusersitepackages()]
    ours = [str(Path(__file__).parents[2] / name) for name in OUR_PACKAGES]
    return tuple(Path(folder).resolve() for folder in [*libraries, *ours])


@lru_cache(maxsize=1024)
def is_installed(path: Path) -> bool:
    """Whether a path is part of Python, of an installed library or of this project."""
    path = path.resolve()
    installed = any(path.is_relative_to(folder) for folder in _installed_folders())
    return installed or bool({"site-packages", "dist-packages"} & set(path.parts))


def is_local(file: str | None) -> bool:
    """Whether a file is the user's own."""
    return bool(file and Path(file).is_file() and not is_installed(Path(file)))


def _find(name: str) -> Iterator[ModuleSpec]:
    """The local module `name` and the packages above it, found without running any of them."""
    top, *rest = name.split(".")
    spec = None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)
    while spec is not None and (spec.origin is None or is_local(spec.origin)):
        if spec.origin:
            yield spec
        if not rest or spec.submodule_search_locations is None:
            return
        # A dotted name would make the finder look for the parent among the imported modules.
        parent, child = spec.name, rest.pop(0)
        spec = PathFinder.find_spec(child, list(spec.submodule_search_locations))
        if spec is not None:
            folders = spec.submodule_search_locations
            spec.submodule_search_locations = None if folders is None else list(folders)
            spec.name = f"{parent}.{child}"


def _flush_files(module: ModuleType) -> None:
    """The garbage collector may close a file before its buffer, which would lose a model's own log."""
    for value in list(vars(module).values()):
        if isinstance(value, io.IOBase):
            with suppress(OSError, ValueError):
                value.flush()


class LocalModules:
    """A user's file and its local imports, which are in `sys.modules` only while their code runs.

    Thus a `solvers.py` beside the model does not displace our package, two models may each have a
    `utils.py`, and a file that is edited between two studies in one process is read again.

    Args:
        path: The file.
        folder: The working directory of its code, until that changes it.
    """

    def __init__(self, path: Path, folder: Path) -> None:
        self.path, self._folder = path, str(folder)
        self.name = f"{path.stem}_" if path.stem in sys.modules or "." in path.stem else path.stem
        self._search_path = [str(path.parent), *sys.path]
        self._modules: dict[str, ModuleType] = {}
        self._shadowed_packages = {
            name
            for name in OUR_PACKAGES
            if (spec := PathFinder.find_spec(name, [str(path.parent)]))
            and (is_local(spec.origin) if spec.origin else any((path.parent / name).glob("*.py")))
        }
        importlib.invalidate_caches()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put the user's modules, search path and working directory in place within the block."""
        displaced = {name: sys.modules.pop(name) for name in self._conflicts()}
        before, last = len(sys.modules), next(reversed(sys.modules))
        sys.modules.update(self._modules)
        outer = sys.path, sys.dont_write_bytecode
        # Cached bytecode is dated only to the second, so a quick edit could go unnoticed.
        sys.path, sys.dont_write_bytecode = self._search_path, True
        try:
            with chdir(self._folder):
                yield
                self._folder = os.getcwd()  # noqa: PTH109
        finally:
            self._search_path = sys.path
            sys.path, sys.dont_write_bytecode = outer
            if len(sys.modules) != before + len(self._modules):
                self._record_imports_after(last)
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(displaced)

    @property
    def count(self) -> int:
        """How many of the user's modules have been imported so far."""
        return len(self._modules)

    def _conflicts(self) -> list[str]:
        """The names in `sys.modules` that must make way for the user's modules."""
        shadowed = self._shadowed_packages
        ours = [name for name in sys.modules if name.partition(".")[0] in shadowed] if shadowed else []
        return list({*ours, *(name for name in self._modules if name in sys.modules)})

    def _record_imports_after(self, last: str) -> None:
        """Record as the user's the local modules that entered `sys.modules` after the module `last`."""
        for name, module in reversed(list(sys.modules.items())):
            if name == last:
                break
            file = getattr(module, "__dict__", {}).get("__file__")
            # A compiled extension cannot be imported twice, so it stays.
            if isinstance(file, str) and file.endswith(".py") and is_local(file):
                self._modules[name] = module
                while (name := name.rpartition(".")[0]) in sys.modules:
                    self._modules[name] = sys.modules[name]

    def load(self) -> ModuleType:
        """Execute the file, and return it as a module."""
        spec = ModuleSpec(self.name, SourceFileLoader(self.name, str(self.path)), origin=str(self.path))
        spec.has_location = True
        module = self._modules[self.name] = importlib.util.module_from_spec(spec)
        weakref.finalize(self, _flush_files, module)
        with self.active():
            exec(compile(self.path.read_bytes(), self.path, "exec"), vars(module))
        return module

    def imports(self) -> tuple[dict[str, Path], set[str]]:
        """What the loaded file imports or may import later: the local files by name, and all names."""
        files: dict[str, Path] = {}
        with self.active():
            pending = [*imported_names(self.path, ""), *self._modules]
            for name in pending:
                for spec in _find(name):
                    path = Path(str(spec.origin))
                    if spec.name not in files and path != self.path:
                        files[spec.name] = path
                        pending += imported_names(path, spec.parent or "")
        return files, set(pending)
