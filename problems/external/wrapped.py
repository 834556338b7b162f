"""Finding the programs and scripts behind launchers and wrappers, from the text of commands and scripts."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from problems.usage.imports import modules_beside
from problems.usage.uses import Kind, Surroundings, Use

_LARGEST_SCRIPT, _MOST_SCRIPTS = 100_000, 100
_COMMENT = re.compile(r"(?<!\S)#.*")
_WORD = re.compile(r"[\w.+~/$-]+(?:\{\w+\}[\w.+/-]*)?")


def _script_text(path: Path) -> str:
    """The text of a shell script, without comments. Empty for any other file."""
    with suppress(OSError):
        if path.stat().st_size <= _LARGEST_SCRIPT:
            text = os.fsdecode(path.read_bytes())
            if path.suffix == ".sh" or re.match(r"#!.*sh\b", text):
                return _COMMENT.sub("", text)
    return ""


def _is_code(name: str) -> bool:
    return os.path.isfile(name) and (os.access(name, os.X_OK) or name.endswith((".py", ".sh")))  # noqa: PTH113


def _named_in(text: str, surroundings: Surroundings) -> Iterator[Use]:
    """Programs and scripts only: any other file that a command names may be one that it writes."""
    for word in dict.fromkeys(_WORD.findall(text)):
        name = os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111
        if "/" not in name and surroundings.path_of(use := Use(Kind.PROGRAM, name)):
            yield use
        elif name.startswith("/") and _is_code(name):
            yield surroundings.file(Path(os.path.normpath(name)))


def wrapped_uses(words: Iterable[str], files: Iterable[Path], surroundings: Surroundings) -> list[Use]:
    """What the words of a model's commands name, and in turn what its scripts call or import.

    Args:
        words: The commands, whole or split.
        files: The files of the template, and those outside it that the commands name.
    """
    found = dict.fromkeys(_named_in(" ".join(words), surroundings))
    own = dict.fromkeys(files)
    scripts = [*own, *filter(None, map(surroundings.path_of, found))]
    read: set[Path] = set()
    for path in scripts:
        if path in read or len(read) > len(own) + _MOST_SCRIPTS:
            continue
        read.add(path)
        if path.suffix == ".py":
            new = [surroundings.file(one) for one in sorted(modules_beside(path)) if one not in own]
        elif path in own or surroundings.state(surroundings.file(path)).decisive:
            new = list(_named_in(_script_text(path), surroundings))
        else:
            continue
        found |= dict.fromkeys(new)
        scripts += filter(None, map(surroundings.path_of, new))
    return list(found)
