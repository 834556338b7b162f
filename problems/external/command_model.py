"""Any program as a model."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from problems.arguments import Arguments
from problems.external.folder_model import FolderModel, FolderSettings, folder_at, make_once
from problems.external.outputs import Output, Outputs, check_names
from problems.external.placeholders import Values, fill_text
from problems.external.process import Workspace, log_tails
from problems.external.programs import Command
from problems.external.template import copy_contents
from problems.model import Model, ModelError, RunFailed, matches
from problems.tables.numbers import Unreadable

STDOUT, STDERR = "run.stdout", "run.stderr"
_BACKDATED_NS = 4 * 10**9
"""More than the coarsest file system's step of time."""


class CommandSettings(FolderSettings):
    """The `model` section that has the key `command`."""

    command: Command
    template: str | None = None
    shell: bool = False
    stdin: str | None = None
    outputs: dict[str, Output] = Field(default_factory=dict)
    """By default, standard output is read as one number named y."""

    def build(self, names: Arguments | Sequence[str], folder: Path) -> Model:
        return CommandModel(self, names, folder)


class CommandModel(FolderModel):
    """A model that runs one command in a copy of a template folder, and reads outputs from its files."""

    outputs: dict[str, Output]

    def __init__(self, settings: CommandSettings, names: Arguments | Sequence[str], folder: Path) -> None:
        super().__init__(settings, names, folder)
        self.outputs = settings.outputs or {"y": Output()}
        check_names(self.outputs)
        if settings.template is not None:
            root = folder_at(settings.template, folder, "template")
            self.template.add_folder(root, lambda name: matches(name, [*settings.exclude, STDOUT, STDERR]))
        self.arguments = self.programs.arguments(settings.command, "model.command", settings.shell)
        self.title = "the command" if settings.shell else Path(self.arguments[0]).name
        self.stdin = self.programs.file_argument(settings.stdin) if settings.stdin else ""
        in_template = os.path.normpath(self.stdin) in self.template.sources
        if self.stdin and not in_template and not Path(self.stdin).anchor:
            raise ModelError(f"model.stdin: {self.stdin!r} is not in the template or beside the study file")
        self._leave_out_old_outputs()
        self.template.scan(self.names, settings.verbatim)
        self._check_inputs_are_used(self.arguments, "model.command")
        self._foresee_uses()

    def _leave_out_old_outputs(self) -> None:
        """Drop output files that a trial run by hand left in the template: they are not part of the model."""
        for name in {os.path.normpath(output.file) for output in self.outputs.values() if output.file}:
            if name in self.template.sources and b"{{" not in self.template.text(name):
                self.template.leave_out(name)

    def fingerprint(self) -> dict[str, str]:
        return {
            **super().fingerprint(),
            "command": self.programs.portable(self.arguments),
            "standard input": Path(self.stdin).name,
        }

    def axes(self) -> dict[str, str]:
        own = {name: one for name, one in self.outputs.items() if one.along is not None and one.at is None}
        return {name: one.axis_name(name) for name, one in own.items()}

    def prepare(self, folder: Path) -> None:
        self.home = folder.absolute()
        make_once(self.home / "template", self.template.copy_to)

    def _simulate(self, workspace: Workspace, values: Values) -> None:
        folder = workspace.folder
        copy_contents(self.home / "template", folder)
        self.template.fill_in(folder, values)
        # A file that still has its earlier time afterwards is not one that the program wrote.
        times = {
            folder / name: (folder / name).stat().st_mtime_ns - _BACKDATED_NS
            for name in self.template.sources
        }
        for path, time in times.items():
            os.utime(path, ns=(time, time))
        times = {path: path.stat().st_mtime_ns for path in times}
        arguments = [fill_text(word, values) for word in self.arguments]
        workspace.run(arguments, self.title, folder / STDOUT, folder / STDERR, self.stdin)
        for path, time in times.items():
            with suppress(OSError):
                if path.lstat().st_mtime_ns == time:
                    os.utime(path, (0, 0))

    def _files_read(self, folder: Path, name: str) -> list[Path]:
        output = self.outputs[name]
        return [*filter(_is_written, output.files_in(folder))][-1:] if output.file else [folder / STDOUT]

    def _result_files(self, folder: Path) -> tuple[list[Path], dict[Path, bytes]]:
        return [path for path in folder.rglob("*", recurse_symlinks=False) if _is_written(path)], {}

    def _read(self, folder: Path, name: str) -> Outputs:
        output = self.outputs[name]
        try:
            if not (written := self._files_read(folder, name)):
                raise Unreadable(f"{self.title} did not write it")
            return output.read(name, written[0])
        except (Unreadable, FileNotFoundError) as error:
            tails = log_tails(folder / STDOUT, folder / STDERR)
            raise RunFailed(f"output {name}, in {output.file or 'standard output'}: {error}{tails}") from None


def _is_written(path: Path) -> bool:
    """A finished run's files from the template have the modification time 0."""
    try:
        return path.is_file() and bool(path.stat().st_mtime)
    except OSError:
        return False
