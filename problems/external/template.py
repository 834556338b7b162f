"""The folder of files that every run starts from."""

import hashlib
import os
import shutil
import stat
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from problems.external.placeholders import Values, fill, used_inputs
from problems.model import ModelError, file_digest, matches
from problems.usage.meaning import meaning_of

_IGNORED = (
    ".git", ".venv", "__pycache__", ".DS_Store", "Thumbs.db", "*~", ".*.sw?", "*.results", "slurm-*.out",
)  # fmt: skip
_RESULTS_FOLDER_PATTERNS = (f"work/{'[0-9a-f]' * 16}", f"journal/{'[0-9a-f]' * 32}.h5")
_MODEL_KINDS = {"python", "command", "openfoam"}


def _lower_keys(table: object) -> dict[str, object]:
    return {key.lower(): value for key, value in table.items()} if isinstance(table, dict) else {}


def _is_a_study_file(path: Path) -> bool:
    """A solver's own TOML file may have a [problem] table too, but not with one of our kinds of model."""
    try:
        found = _lower_keys(tomllib.loads(path.read_text("utf-8-sig"))).get("problem")
        sections = found if isinstance(found, list) else [found]
        return any(_MODEL_KINDS & _lower_keys(_lower_keys(one).get("model")).keys() for one in sections)
    except ValueError:
        return False


def _belongs_to_the_study(path: Path) -> bool:
    """Whether this is a study file or a results folder, whose changes are no changes to the model."""
    if path.is_dir():
        return any(any(path.glob(pattern)) for pattern in _RESULTS_FOLDER_PATTERNS)
    return path.suffix == ".toml" and path.is_file() and _is_a_study_file(path)


def _text_of(path: Path) -> bytes:
    """The file's bytes. Empty for a binary file."""
    with path.open("rb") as file:
        return b"" if b"\0" in file.read(8192) else path.read_bytes()


@dataclass
class Template:
    """The files that are copied into each run's folder. A name is a path relative to that folder."""

    sources: dict[str, Path] = field(default_factory=dict)
    """The user's file for each name."""
    folders: list[str] = field(default_factory=list)
    edited: dict[str, bytes] = field(default_factory=dict)
    """Contents that replace those of the source."""
    uses: dict[str, set[str]] = field(default_factory=dict)
    """The inputs in each file that has placeholders. `scan` sets this, `digests` and `meanings`."""
    digests: dict[str, str] = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=dict)
    """As `Model.meanings` gives them."""

    def add_folder(self, root: Path, left_out: Callable[[str], bool], prefix: str = "") -> None:
        """Add the contents of `root`, except the names for which `left_out` is true.

        Links are followed, so that no run can write through one to a file that all runs share.
        """
        for path in sorted((root / prefix).iterdir()):
            name = prefix + path.name
            if matches(path.name, _IGNORED) or left_out(name) or _belongs_to_the_study(path):
                continue
            if path.is_file():
                self.sources[name] = path
            elif not path.is_dir():
                raise ModelError(f"{path} is a broken link or a special file. List it in model.exclude")
            elif any(path.samefile(parent) for parent in path.parents):
                raise ModelError(f"{path} links to a folder that holds it. List it in model.exclude")
            else:
                self.folders.append(name)
                self.add_folder(root, left_out, f"{name}/")

    def text(self, name: str) -> bytes:
        """A file's contents, with any edits. Empty for a binary file."""
        return self.edited[name] if name in self.edited else _text_of(self.sources[name])

    def scan(self, names: Collection[str], verbatim: Iterable[str]) -> None:
        """Digest every file, and find the inputs that it uses unless it matches a pattern of `verbatim`."""
        for name, source in self.sources.items():
            edited = self.edited.get(name)
            self.digests[name] = file_digest(source) if edited is None else hashlib.sha256(edited).hexdigest()
            text = self.text(name)
            if meaning := meaning_of(name, text):
                self.meanings[f"template file {name}"] = meaning
            if not matches(name, verbatim):
                try:
                    used = used_inputs(text, names, str(source))
                except ModelError as error:
                    hint = "If the braces are the file's own, use model.verbatim"
                    raise ModelError(f"{error}. {hint}") from None
                if used:
                    self.uses[name] = used

    def leave_out(self, name: str) -> None:
        """Drop a file, and count it as unchanged while its contents are."""
        self.meanings[f"template file {name}"] = file_digest(self.sources.pop(name))

    def has_left_out(self, name: str, path: Path) -> bool:
        """Whether the file at `path` is a copy of the one of this name that was dropped."""
        digest = self.meanings.get(f"template file {name}")
        return bool(digest) and digest == file_digest(path)

    def fingerprint(self) -> dict[str, str]:
        return {
            **{f"template file {name}": digest for name, digest in self.digests.items()},
            "files with placeholders": ", ".join(self.uses),
        }

    def copy_to(self, target: Path) -> None:
        """Write a snapshot for runs to start from, so that an edit during a study cannot mix two models."""
        for name in self.folders:
            (target / name).mkdir(parents=True, exist_ok=True)
        for name, source in self.sources.items():
            copy = target / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if name in self.edited:
                copy.write_bytes(self.edited[name])
            elif file_digest(shutil.copyfile(source, copy)) != self.digests[name]:
                raise ModelError(f"{source} changed while the study was starting. Run the study again")
            copy.chmod(source.stat().st_mode | stat.S_IWUSR)

    def fill_in(self, folder: Path, values: Values) -> None:
        """Replace the placeholders in a copy of the template."""
        for name in self.uses:
            (folder / name).write_bytes(fill((folder / name).read_bytes(), values))


def copy_contents(source: Path, target: Path) -> None:
    """As `shutil.copytree`, but a full disk stays one `OSError`, and `target` keeps its permissions."""
    for entry in os.scandir(source):
        if entry.is_dir():
            (target / entry.name).mkdir(exist_ok=True)
            copy_contents(Path(entry), target / entry.name)
        else:
            shutil.copy(entry, target / entry.name)
