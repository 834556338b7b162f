"""What all external models share: a fresh folder per run, retries, and keeping what failed."""

import contextlib
import json
import os
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from problems.external import leftovers
from problems.external.launcher import launcher_variables
from problems.external.outputs import Outputs
from problems.external.placeholders import Values, fill_text, used_inputs
from problems.external.process import DiskLimitExceeded, KilledByDrainSignal, Workspace, start_reaper
from problems.external.programs import Programs
from problems.external.template import Template
from problems.model import Array, Model, ModelError, RunFailed, Settings, listed_files
from problems.problem import ModelSettings


class FolderSettings(ModelSettings):
    """The keys that all external models share."""

    timeout: PositiveFloat | None = None
    retries: NonNegativeInt = 0
    cores_per_run: PositiveInt = 1
    disk_limit: PositiveFloat = 500
    """The most gigabytes that a run's folder may hold."""
    keep: bool = False
    """Whether to keep the folder of every run, in full. Otherwise only those of failed runs are kept."""
    scratch: str | None = None
    environment: dict[str, str | int | float] = Field(default_factory=dict)
    files: list[str] = Field(default_factory=list)
    exclude: list[str] = Field(default_factory=list)
    verbatim: list[str] = Field(default_factory=list)


def described(sections: Mapping[str, Settings]) -> str:
    """Named sections as JSON for a fingerprint, without defaults, so that adding a key changes nothing."""
    return json.dumps(
        {name: one.model_dump(exclude_defaults=True) for name, one in sections.items()}, sort_keys=True
    )


def _relative_to(study_folder: Path, name: str) -> Path:
    # Path.expanduser would raise for a name such as ~old, where there is no such user.
    return study_folder / os.path.expanduser(name)  # noqa: PTH111


def folder_at(name: str, study_folder: Path, key: str) -> Path:
    """The absolute path of the folder that `model.KEY` names, which must exist."""
    path = _relative_to(study_folder, name)
    if not path.is_dir():
        raise ModelError(f"model.{key}: there is no folder {path}")
    return path.absolute()


@contextlib.contextmanager
def _stopping_on_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"cannot write the files of a run: {error}") from None


def make_once(target: Path, make: Callable[[Path], object]) -> None:
    """Create the folder `target` atomically, unless it exists. If shards race, the first to finish wins.

    Args:
        make: Fills the empty folder that it is given, which is then renamed to `target`.
    """
    if target.is_dir():
        return
    with _stopping_on_disk_errors():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as holder:
            draft = Path(holder, target.name)
            draft.mkdir()
            make(draft)
            try:
                draft.rename(target)
            except OSError:
                if not target.is_dir():
                    raise


class FolderModel(Model):
    """A model whose every run takes place in a scratch folder of its own. Subclasses write `_run_in`."""

    home: Path
    """The folder that `prepare` was given."""

    def __init__(self, settings: FolderSettings, names: Sequence[str], study_folder: Path) -> None:
        self.names = tuple(names)
        self.study_folder = study_folder.absolute()
        self.timeout, self.cores_per_run = settings.timeout, settings.cores_per_run
        self.retries, self.keep, self.scratch = settings.retries, settings.keep, settings.scratch
        self.disk_limit = settings.disk_limit
        self.environment = {name: str(value) for name, value in settings.environment.items()}
        self.listed = listed_files(settings.files, study_folder)
        self.template = Template()
        self.programs = Programs(
            self.study_folder, self.template, self._environment({}).get("PATH", os.defpath)
        )

    def _check_inputs_are_used(
        self, arguments: Iterable[str], place: str, implicit: Iterable[str] = ()
    ) -> None:
        """Refuse an input that no placeholder names, unless it is among `implicit`, which need none."""
        texts = [(place, word) for word in arguments]
        texts += [(f"model.environment.{name}", value) for name, value in self.environment.items()]
        used = set(implicit).union(*self.template.uses.values())
        used = used.union(*(used_inputs(os.fsencode(text), self.names, where) for where, text in texts))
        if unused := [name for name in self.names if name not in used]:
            raise ModelError(
                f"no file or argument uses the input{'s' if len(unused) > 1 else ''} {', '.join(unused)}. "
                f"Write {{{{ {unused[0]} }}}} where the value belongs, in a text file that is not UTF-16"
            )

    def fingerprint(self) -> dict[str, str]:
        return {
            **self.template.fingerprint(),
            **self.programs.fingerprint(),
            **self.listed,
            "environment": json.dumps(self.environment, sort_keys=True),
        }

    def _inherited_environment(self) -> dict[str, str]:
        left_out = set(launcher_variables())
        return {name: value for name, value in os.environ.items() if name not in left_out}

    def _environment(self, values: Values) -> dict[str, str]:
        own = {name: fill_text(value, values) for name, value in self.environment.items()}
        cores = str(self.cores_per_run)
        threads = {"OMP_NUM_THREADS": cores} if self.cores_per_run > 1 else {}
        return {**self._inherited_environment(), **threads, "PCE_CORES": cores, **own}

    def _scratch_folder(self) -> Path:
        """The parent of the runs' folders. Its variables are expanded late: clusters set them per node."""
        if self.scratch is None:
            return Path(tempfile.gettempdir())
        expanded = os.path.expandvars(self.scratch)
        if "$" in expanded:
            raise ModelError(f"model.scratch: a variable in {self.scratch!r} is not set")
        return _relative_to(self.study_folder, expanded)

    def _keep_failed(self, folder: Path, label: str, too_large: bool) -> str:
        """Keep a failed run's folder, and say where. Being unable to keep it does not stop the study."""
        try:
            cut = (too_large or not self.keep) and leftovers.shrink(folder)
            kept = leftovers.set_aside(folder, self.home / "failed" / label)
        except OSError as error:
            return f"Its folder could not be kept: {error}"
        where = f"Its folder is kept at {kept}"
        return f"Its largest files are cut short.\n{where}" if cut else where

    def _attempt[T](
        self, label: str, values: Values, work: Callable[[Workspace], T], seconds: float | None
    ) -> T:
        """Call `work` in a fresh scratch folder, then keep or remove the folder."""
        self.programs.check_unchanged()
        with _stopping_on_disk_errors():
            (scratch := self._scratch_folder()).mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=f"pce-{label}-", dir=scratch)).resolve()
            try:
                environment = self._environment(values)
                result = work(Workspace(folder, environment, seconds, self.cores_per_run, self.disk_limit))
                if self.keep:
                    leftovers.set_aside(folder, self.home / "kept" / label)
                return result
            except RunFailed as failure:
                where = self._keep_failed(folder, label, isinstance(failure, DiskLimitExceeded))
                raise type(failure)(f"{failure}\n{where}") from None
            finally:
                leftovers.remove(folder)

    @abstractmethod
    def _run_in(self, workspace: Workspace, values: Values) -> Outputs:
        """Fill the empty folder, run the programs, and read the outputs."""

    def values_at(self, x: Array) -> Values:
        """The D values of a point, by the names of the inputs."""
        return dict(zip(self.names, x.tolist(), strict=True))

    def _with_retries[T](
        self, label: str, values: Values, work: Callable[[Workspace], T], seconds: float | None
    ) -> T:
        """Repeat a failed attempt up to `retries` times. The first drain signal uses up no retry."""
        retries, signalled = self.retries, False
        while True:
            try:
                return self._attempt(label, values, work, seconds)
            except RunFailed as failure:
                if isinstance(failure, KilledByDrainSignal) and not signalled:
                    signalled = True
                elif (retries := retries - 1) < 0:
                    raise RunFailed(str(failure)) from None

    def load(self) -> None:
        start_reaper()

    def run(self, x: Array, label: str) -> Outputs:
        values = self.values_at(x)
        return self._with_retries(label, values, partial(self._run_in, values=values), self.timeout)
