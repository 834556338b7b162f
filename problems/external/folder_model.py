"""What all external models share: a fresh folder per run, retries, and keeping what failed."""

import contextlib
import json
import os
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from problems.arguments import Arguments
from problems.external import leftovers
from problems.external.launcher import launcher_variables
from problems.external.outputs import Outputs, Reading
from problems.external.placeholders import Values, fill, fill_text, used_inputs
from problems.external.process import DiskLimitExceeded, KilledByDrainSignal, Workspace, start_reaper
from problems.external.programs import Programs
from problems.external.result_files import ResultFiles
from problems.external.template import Template
from problems.external.wrapped import wrapped_uses
from problems.model import (
    Array,
    HasMedian,
    ModelError,
    RunFailed,
    Settings,
    listed_files,
    matches,
    nominal_point,
)
from problems.problem import ModelSettings
from problems.usage.ledger import Ledger, WatchedModel
from problems.usage.secrets import Secrets, environment_fingerprint
from problems.usage.uses import Kind, Surroundings, Use, is_routine

type Readings = dict[str, float | Array | RunFailed]
"""A run's outputs by name. One that cannot be read has the reason in its place."""


class FolderSettings(ModelSettings):
    """The keys that all external models share."""

    timeout: PositiveFloat | None = None
    retries: NonNegativeInt = 0
    cores_per_run: PositiveInt = 1
    disk_limit: PositiveFloat = 500
    """The most gigabytes that a run's folder may hold."""
    keep: bool = False
    """Whether to keep the folder of every run, in full. Otherwise only those of failed runs are kept."""
    keep_megabytes: NonNegativeFloat = 10
    """How much of each run's result files to keep, for outputs that are asked for later."""
    spot_check: bool = True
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


class FolderModel(WatchedModel):
    """A model whose every run takes place in a scratch folder of its own.

    Subclasses write `_simulate` and `_read`, and say which files the one leaves for the other.
    """

    home: Path
    """The folder that `prepare` was given."""
    outputs: Mapping[str, Reading]
    result_files: ResultFiles | None = None

    def __init__(
        self, settings: FolderSettings, names: Arguments | Sequence[str], study_folder: Path
    ) -> None:
        self.given = Arguments.of(names)
        self.names = self.given.names
        self.study_folder = study_folder.absolute()
        self.timeout, self.cores_per_run = settings.timeout, settings.cores_per_run
        self.retries, self.keep, self.scratch = settings.retries, settings.keep, settings.scratch
        self.disk_limit, self.keep_megabytes = settings.disk_limit, settings.keep_megabytes
        self.spot_check, self.exclude = settings.spot_check, settings.exclude
        self.environment = {name: str(value) for name, value in settings.environment.items()}
        self.secrets = Secrets(self.environment)
        self.ledger = Ledger(Surroundings(self.study_folder, self._environment({}).get("PATH", os.defpath)))
        listed = listed_files(settings.files, self.study_folder)
        self.listed = {name: self.ledger.declare(path) for name, path in listed.items()}
        self.template = Template()
        self.programs = Programs(self.study_folder, self.template, self.ledger)

    def _is_followed(self, use: Use) -> bool:
        """Whether a change to it would be a change to the model."""
        return not matches(use.name, self.exclude)

    def _foresee_uses(self) -> None:
        """Call it once the commands and the template are known."""
        files = [*self.template.sources.values(), *self.programs.outside]
        found = wrapped_uses(self.programs.words, files, self.ledger.surroundings)
        unseen = Use(Kind.UNSEEN, "not all that a program reads can be seen")
        self.ledger.foresee([unseen, *filter(self._is_followed, found)])

    def _check_inputs_are_used(
        self, arguments: Iterable[str], place: str, implicit: Iterable[str] = ()
    ) -> None:
        """Refuse an input that no placeholder names, unless it is among `implicit`, which need none."""
        texts = [(place, word) for word in arguments]
        texts += [(f"model.environment.{name}", value) for name, value in self.environment.items()]
        used = set(implicit).union(*self.template.uses.values())
        used = used.union(*(used_inputs(os.fsencode(text), self.names, where) for where, text in texts))
        self.given, self._taken = self.given.only_for(used), self.given.behind(used)
        self._texts = [text for _, text in texts]
        if unused := [name for name in self.given.inputs if name not in {*self._taken, *self.given.optional}]:
            raise ModelError(
                f"no file or argument uses the input{'s' if len(unused) > 1 else ''} {', '.join(unused)}. "
                f"Write {{{{ {unused[0]} }}}} where the value belongs, in a text file that is not UTF-16"
            )

    def fingerprint(self) -> dict[str, str]:
        return {
            **self.template.fingerprint(),
            **self.programs.fingerprint(),
            **self.listed,
            **environment_fingerprint(self.environment),
            **self.given.fingerprint(),
        }

    def meanings(self) -> dict[str, str]:
        return self.template.meanings | self.programs.meanings()

    def taken(self) -> Collection[str]:
        return self._taken

    def output_names(self) -> Collection[str]:
        return [*self.outputs, *self.axes().values()]

    def set_inputs(self, inputs: Mapping[str, HasMedian]) -> None:
        """Fill in every placeholder once, so that a format which does not suit its value shows now."""
        with contextlib.suppress(RunFailed):
            values = self.values_at(nominal_point(inputs))
            for text in [*map(os.fsencode, self._texts), *map(self.template.text, self.template.uses)]:
                fill(text, values)

    def readers(self) -> dict[str, str]:
        return {
            name: json.dumps(one.model_dump(exclude_defaults=True), sort_keys=True)
            for name, one in self.outputs.items()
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
            self.secrets.hide_in_folder(folder)
            kept = leftovers.set_aside(folder, self.home / "failed" / label)
        except OSError as error:
            return f"Its folder could not be kept: {error}"
        where = f"Its folder is kept at {kept}"
        return f"Its largest files are cut short.\n{where}" if cut else where

    def _attempt[T](
        self,
        label: str,
        values: Values,
        work: Callable[[Workspace], T],
        seconds: float | None,
        point: Values | None = None,
    ) -> T:
        """Call `work` in a fresh scratch folder, then keep or remove the folder. `point` is that of a run."""
        self.ledger.check_unchanged()
        with _stopping_on_disk_errors():
            (scratch := self._scratch_folder()).mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=f"pce-{label}-", dir=scratch)).resolve()
            limits = seconds, self.cores_per_run, self.disk_limit
            workspace = Workspace(folder, self._environment(values), *limits, self.secrets)
            try:
                result = work(workspace)
                self._note_uses(workspace)
                if self.keep:
                    self.secrets.hide_in_folder(folder)
                    kept = leftovers.set_aside(folder, self.home / "kept" / label)
                    if self.result_files and point:
                        self.result_files.link(point, kept)
                return result
            except RunFailed as failure:
                self.ledger.check_unchanged()
                where = self._keep_failed(folder, label, isinstance(failure, DiskLimitExceeded))
                raise type(failure)(f"{self.secrets.hidden_in_text(str(failure))}\n{where}") from None
            except ModelError as error:
                raise ModelError(self.secrets.hidden_in_text(str(error))) from None
            finally:
                leftovers.remove(folder)

    def _note_uses(self, workspace: Workspace) -> None:
        """The system's own files are left to the spot check."""
        seen = {self.ledger.surroundings.file(Path(name)): stamp for name, stamp in workspace.read.items()}
        own = (use for use in seen if not is_routine(use.name) and self._is_followed(use))
        self.ledger.note_run({use: seen[use] for use in own})

    @abstractmethod
    def _simulate(self, workspace: Workspace, values: Values) -> None:
        """Fill the empty folder, and run the programs."""

    @abstractmethod
    def _read(self, folder: Path, name: str) -> Outputs:
        """An output of the finished run in a folder, with its positions. Raises `RunFailed`."""

    @abstractmethod
    def _files_read(self, folder: Path, name: str) -> list[Path]:
        """The files that `_read` needs for this output."""

    @abstractmethod
    def _result_files(self, folder: Path) -> tuple[list[Path], dict[Path, bytes]]:
        """All files of a finished run that an output could read, and the ends of the logs that it needs."""

    def _readings(self, folder: Path, names: Iterable[str]) -> Readings:
        found: Readings = {}
        for name in names:
            try:
                found |= self._read(folder, name)
            except RunFailed as failure:
                found[name] = RunFailed(self.secrets.hidden_in_text(str(failure)))
        return found

    def _keep_result_files(self, folder: Path, values: Values) -> None:
        if self.result_files and self.result_files.megabytes:
            files, ends = self._result_files(folder)
            wanted = self._all_files_read(folder, self.outputs)
            files.sort(key=lambda path: (path not in wanted, path.stat().st_size))
            self.result_files.save(values, folder, files, ends, self.secrets)

    def read_again(self, x: Array, names: Sequence[str], whole: Path | None = None) -> Readings | None:
        """These outputs of a finished run, or None unless all that they need was kept.

        Args:
            x: The run's point.
            names: The outputs to read.
            whole: Where `keep` would have left its folder, for a run of format version 1.
        """
        values = self.point_at(x)
        if self.result_files:
            with self.result_files.restored(values) as found:
                if found and found.left_out.isdisjoint(self._all_files_read(found.folder, names)):
                    return self._readings(found.folder, names)
            whole = self.result_files.linked(values) or (None if found else whole)
        if not (whole and whole.is_dir()):
            return None
        files = self._all_files_read(whole, names)
        is_stale = any(self.template.has_left_out(str(path.relative_to(whole)), path) for path in files)
        return None if is_stale else self._readings(whole, names)

    def _all_files_read(self, folder: Path, names: Iterable[str]) -> set[Path]:
        return {path for name in names for path in self._files_read(folder, name)}

    def values_at(self, x: Array) -> Values:
        """All that a placeholder may name, at a point."""
        return self.given.at(x)

    def point_at(self, x: Array) -> Values:
        """What names a run's result files: the inputs alone, since rounding differs between machines."""
        return self.given.inputs_at(x, expanded=False)

    def _with_retries[T](
        self,
        label: str,
        values: Values,
        work: Callable[[Workspace], T],
        seconds: float | None,
        point: Values | None = None,
    ) -> T:
        """Repeat a failed attempt up to `retries` times. The first drain signal uses up no retry."""
        retries, signalled = self.retries, False
        while True:
            try:
                return self._attempt(label, values, work, seconds, point)
            except RunFailed as failure:
                if isinstance(failure, KilledByDrainSignal) and not signalled:
                    signalled = True
                elif (retries := retries - 1) < 0:
                    raise RunFailed(str(failure)) from None

    def load(self) -> None:
        start_reaper()

    def run(self, x: Array, label: str) -> Readings:
        values, point, attempts = self.values_at(x), self.point_at(x), count()

        def work(workspace: Workspace) -> Readings:
            is_last = next(attempts) >= self.retries
            self._simulate(workspace, values)
            self.ledger.check_unchanged()
            self._keep_result_files(workspace.folder, point)
            found = self._readings(workspace.folder, self.outputs)
            unread = [one for one in found.values() if isinstance(one, RunFailed)]
            if len(unread) == len(self.outputs) or (unread and not is_last):
                raise unread[0]
            return found

        return self._with_retries(label, values, work, self.timeout, point)
