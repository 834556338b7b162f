"""Turning a study file's command into arguments that work in any run's folder."""

import os
import re
import shlex
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from problems.external.placeholders import BRACES
from problems.external.template import Template
from problems.model import ModelError
from problems.usage.ledger import Ledger
from problems.usage.meaning import python_meaning

type Command = list[str | int | float] | str

_OPERATOR = re.compile(r"\d?[|&;<>]+\d?")


def _words(command: str, place: str, punctuation: bool = False) -> list[str]:
    """Split a command as a shell would. With `punctuation`, operators such as | are words of their own."""
    # The spaces, quotes and brackets inside a placeholder must not split it.
    insides = iter([match[1].strip() for match in BRACES.finditer(os.fsencode(command))])
    lexer = shlex.shlex(
        os.fsdecode(BRACES.sub(b"{{}}", os.fsencode(command))), posix=True, punctuation_chars=punctuation
    )
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return [
            os.fsdecode(BRACES.sub(lambda _: b"{{%s}}" % next(insides), os.fsencode(word))) for word in lexer
        ]
    except ValueError as error:
        raise ModelError(f"{place}: {str(error).lower()} in {command!r}") from None


def _check_runnable(path: Path, place: str) -> None:
    if not os.access(path, os.X_OK):
        raise ModelError(f"{place}: {path} is not executable. Run: chmod +x {shlex.quote(str(path))}")
    with path.open("rb") as file:
        first_line = file.readline(4096)
    if first_line.startswith(b"#!") and first_line.endswith(b"\r\n"):
        raise ModelError(f"{place}: {path} has Windows line endings, so it cannot start. Save it with LF")
    if b"\0" not in first_line and not first_line.startswith(b"#!"):
        raise ModelError(f"{place}: {path} must start with a line such as #!/bin/sh")


@dataclass
class Programs:
    """Finds the programs and files that a model's commands name, and tracks those outside the template."""

    study_folder: Path
    template: Template
    ledger: Ledger
    outside: dict[Path, str] = field(default_factory=dict)
    """The digest of each file outside the template."""
    words: list[str] = field(default_factory=list)
    """All words of the commands, any of which may name a program behind a launcher."""

    @property
    def search_path(self) -> str:
        return self.ledger.surroundings.search_path

    def arguments(self, command: Command, place: str, shell: bool = False) -> list[str]:
        """The arguments to run, with their placeholders. `place` is the key that error messages name."""
        self.words += [command] if isinstance(command, str) else map(str, command)
        if shell:
            return self._through_shell(command, place)
        words = _words(command, place) if isinstance(command, str) else list(map(str, command))
        if not words or not words[0]:
            raise ModelError(f"{place}: the command is empty")
        for word in words:
            if _OPERATOR.fullmatch(word) or (isinstance(command, str) and word.startswith((">", "2>"))):
                raise ModelError(
                    f"{place}: {word} needs a shell. Use a script, or model.shell in a command model"
                )
        return [self._program(words[0], place), *map(self.file_argument, words[1:])]

    def _through_shell(self, command: Command, place: str) -> list[str]:
        if not isinstance(command, str):
            raise ModelError(f"{place}: with model.shell, write the command as one string")
        previous = ";"
        for word in _words(command.replace("\n", " ; "), place, punctuation=True):
            starts_a_command = previous in (";", "|", "&&", "||", "(")
            if starts_a_command and "/" not in word and (found := shutil.which(word, path=self.search_path)):
                self._track(Path(found))
            elif ">" not in previous:
                self.file_argument(word)
            previous = word
        return ["/bin/sh", "-c", command]

    def _program(self, word: str, place: str) -> str:
        name = os.path.normpath(word)
        on_path = None if "/" in word else shutil.which(word, path=self.search_path)
        if name in self.template.sources and not on_path:
            _check_runnable(self.template.sources[name], place)
            return f"./{name}"
        # Links stay unresolved: a virtual environment's Python is one.
        path = (Path(on_path) if on_path else self.study_folder / os.path.expanduser(word)).absolute()  # noqa: PTH111
        if not path.is_file():
            hint = ". Give each argument as an item of its own" if " " in word else ""
            raise ModelError(
                f"{place}: {word!r} is not in the template, beside the study file or on PATH{hint}"
            )
        _check_runnable(path, place)
        return self._track(path)

    def file_argument(self, word: str) -> str:
        """The argument to pass for `word`, which may name a file.

        A file beside the study file is added to the template. One elsewhere is passed by its absolute path.
        """
        name, path = os.path.normpath(word), self.study_folder / word
        if name in self.template.sources or not os.path.isfile(path):  # noqa: PTH113
            return word
        if name.startswith(("/", "../")):
            return self._track(path.absolute())
        self.template.sources[name] = path
        return word

    def _track(self, path: Path) -> str:
        self.outside[path] = self.ledger.declare(path)
        return str(path)

    def portable(self, arguments: list[str]) -> str:
        """The command without the folders of outside files, so that moving a study keeps its fingerprint."""
        return shlex.join(Path(word).name if Path(word) in self.outside else word for word in arguments)

    def fingerprint(self) -> dict[str, str]:
        by_name: dict[str, list[str]] = {}
        for path, digest in self.outside.items():
            by_name.setdefault(path.name, []).append(digest)
        return {f"program {name}": " ".join(digests) for name, digests in by_name.items()}

    def meanings(self) -> dict[str, str]:
        names = Counter(path.name for path in self.outside)
        found = {path.name: python_meaning(path) for path in self.outside if names[path.name] == 1}
        return {f"program {name}": meaning for name, meaning in found.items() if meaning}
