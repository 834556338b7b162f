"""Any program as a model."""

import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from problems.external.folder_model import FolderModel, FolderSettings, described, folder_at, make_once
from problems.external.outputs import Output, Outputs, check_names
from problems.external.placeholders import Values, fill_text
from problems.external.process import Workspace, log_tails
from problems.external.programs import Command
from problems.external.template import copy_contents, matches
from problems.model import Array, Model, ModelError, RunFailed
from problems.tables.numbers import Unreadable

STDOUT, STDERR = "run.stdout", "run.stderr"


class CommandSettings(FolderSettings):
    """The `model` section that has the key `command`."""

    command: Command
    template: str | None = None
    shell: bool = False
    stdin: str | None = None
    outputs: dict[str, Output] = Field(default_factory=dict)
    """By default, standard output is read as one number named y."""

    def build(self, names: Sequence[str], folder: Path) -> Model:
        return CommandModel(self, names, folder)


class CommandModel(FolderModel):
    """A model that runs one command in a copy of a template folder, and reads outputs from its files."""

    def __init__(self, settings: CommandSettings, names: Sequence[str], folder: Path) -> None:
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

    def _leave_out_old_outputs(self) -> None:
        """Drop output files that a trial run by hand left in the template: they are not part of the model."""
        for name in {os.path.normpath(output.file) for output in self.outputs.values() if output.file}:
            if name in self.template.sources and b"{{" not in self.template.text(name):
                del self.template.sources[name]

    def fingerprint(self) -> dict[str, str]:
        return {
            **super().fingerprint(),
            "command": self.programs.portable(self.arguments),
            "standard input": Path(self.stdin).name,
            "outputs": described(self.outputs),
        }

    def prepare(self, folder: Path) -> None:
        self.home = folder.absolute()
        make_once(self.home / "template", self.template.copy_to)

    def _run_in(self, workspace: Workspace, values: Values) -> Outputs:
        copy_contents(self.home / "template", workspace.folder)
        self.template.fill_in(workspace.folder, values)
        for output in self.outputs.values():
            for path in output.files_in(workspace.folder):
                # A modification time of 0 tells a file of the template from one that the program writes.
                os.utime(path, (0, 0))
        stdout, stderr = workspace.folder / STDOUT, workspace.folder / STDERR
        arguments = [fill_text(word, values) for word in self.arguments]
        workspace.run(arguments, self.title, stdout, stderr, self.stdin)
        results: dict[str, float | Array] = {}
        for name, output in self.outputs.items():
            written = [path for path in output.files_in(workspace.folder) if path.stat().st_mtime]
            try:
                if output.file and not written:
                    raise Unreadable(f"{self.title} did not write it")
                results |= output.read(name, written[-1] if written else stdout)
            except (Unreadable, FileNotFoundError) as error:
                source = output.file or "standard output"
                raise RunFailed(f"output {name}, in {source}: {error}{log_tails(stdout, stderr)}") from None
        return results
