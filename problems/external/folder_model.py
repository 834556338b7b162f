"""What all external models share: a fresh folder per run, retries, and keeping what failed."""

import contextlib
import json
import os
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from problems.external import leftovers
from problems.external.launcher import launcher_variables
from problems.external.outputs import Outputs
from problems.external.placeholders import fill_text, used_inputs
from problems.external.process import Drained, Flooded, Job, start_supervisor
from problems.external.programs import Programs
from problems.external.template import Template
from problems.model import Array, Model, ModelError, RunFailed, Settings, listed_files
from problems.problem import ModelSettings

Values = Mapping[str, float]


class FolderSettings(ModelSettings):
    timeout: PositiveFloat | None = None
    retries: NonNegativeInt = 0
    cores_per_run: PositiveInt = 1
    disk_limit: PositiveFloat = 500
    """Gigabytes in the folder of a run."""
    keep: bool = False
    """Whether the folders of all runs are kept, and whole."""
    scratch: str | None = None
    environment: dict[str, str | int | float] = Field(default_factory=dict)
    files: list[str] = Field(default_factory=list)
    exclude: list[str] = Field(default_factory=list)
    verbatim: list[str] = Field(default_factory=list)


def described(tables: Mapping[str, Settings]) -> str:
    """For a fingerprint. Defaults are left out, so that a new setting does not change it."""
    return json.dumps(
        {name: one.model_dump(exclude_defaults=True) for name, one in tables.items()}, sort_keys=True
    )


def _relative_to(study_folder: Path, name: str) -> Path:
    # Unlike pathlib's, this leaves ~ alone where it is nobody's home.
    return study_folder / os.path.expanduser(name)  # noqa: PTH111


def folder_at(name: str, study_folder: Path, key: str) -> Path:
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
    """Fill a folder that appears whole or not at all. Of shards that race, all use the winner's."""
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
        texts = [(place, word) for word in arguments]
        texts += [(f"model.environment.{name}", value) for name, value in self.environment.items()]
        used = set(implicit).union(*self.template.uses.values())
        used = used.union(*(used_inputs(os.fsencode(text), self.names, where) for where, text in texts))
        if unused := [name for name in self.names if name not in used]:
            raise ModelError(
                f"no file or argument uses the input{'s' * (len(unused) > 1)} {', '.join(unused)}. "
                f"Write {{{{ {unused[0]} }}}} where the value belongs, in a text file that is not UTF-16"
            )

    def fingerprint(self) -> dict[str, str]:
        return {
            **self.template.fingerprint(),
            **dict(self.programs.fingerprint()),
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
        """Variables are read where the run takes place, since clusters set them per job and per node."""
        if self.scratch is None:
            return Path(tempfile.gettempdir())
        expanded = os.path.expandvars(self.scratch)
        if "$" in expanded:
            raise ModelError(f"model.scratch: a variable in {self.scratch!r} is not set")
        return _relative_to(self.study_folder, expanded)

    def _keep_failed(self, folder: Path, label: str, flooded: bool) -> str:
        """Returns a sentence for the failure's message. A folder that cannot be kept stops no study."""
        try:
            cut = (flooded or not self.keep) and leftovers.shrink(folder)
            kept = leftovers.set_aside(folder, self.home / "failed" / label)
        except OSError as error:
            return f"Its folder could not be kept: {error}"
        return "Its largest files are cut short.\n" * cut + f"Its folder is kept at {kept}"

    def _attempt[Made](
        self, label: str, values: Values, work: Callable[[Job], Made], seconds: float | None
    ) -> Made:
        self.programs.check_unchanged()
        with _stopping_on_disk_errors():
            (scratch := self._scratch_folder()).mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=f"pce-{label}-", dir=scratch)).resolve()
            try:
                made = work(
                    Job(folder, self._environment(values), seconds, self.cores_per_run, self.disk_limit)
                )
                if self.keep:
                    leftovers.set_aside(folder, self.home / "kept" / label)
                return made
            except RunFailed as failure:
                where = self._keep_failed(folder, label, isinstance(failure, Flooded))
                raise type(failure)(f"{failure}\n{where}") from None
            finally:
                leftovers.remove(folder)

    @abstractmethod
    def _run_in(self, job: Job, values: Values) -> Outputs:
        """Fill the job's empty folder, run the programs, and read the outputs."""

    def values_at(self, x: Array) -> Values:
        return dict(zip(self.names, x.tolist(), strict=True))

    def _retrying[Made](self, attempt: Callable[[], Made]) -> Made:
        retries, drained = self.retries, False
        while True:
            try:
                return attempt()
            except RunFailed as failure:
                if isinstance(failure, Drained) and not drained:
                    drained = True
                elif (retries := retries - 1) < 0:
                    raise RunFailed(str(failure)) from None

    def load(self) -> None:
        start_supervisor()

    def run(self, x: Array, label: str) -> Outputs:
        values = self.values_at(x)
        return self._retrying(
            lambda: self._attempt(label, values, lambda job: self._run_in(job, values), self.timeout)
        )
