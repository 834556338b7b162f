"""The record of what a simulation's runs have used, and the watch on it while they are made.

A ledger is a folder with one small file for each use. Any process may add one, and the first to do so wins.
"""

import hashlib
import json
import math
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from problems.model import Model, ModelError, file_digest
from problems.usage.uses import ABSENT, PLACE, WRITTEN, Kind, Stamp, State, Surroundings, Use, stamp_of

_COMPLETE = "complete"
"""The file that says that the ledger has seen a whole run."""
_QUICK_SECONDS = 1e-3
_MOST_USES = 2000


def _entry_path(folder: Path, use: Use) -> Path:
    return folder / f"{hashlib.sha256(ascii(tuple(map(str, use))).encode()).hexdigest()[:24]}.json"


def _read_entry(path: Path) -> tuple[Use, State]:
    kind, name, digest, decisive, stamp = json.loads(path.read_bytes())
    return Use(Kind(kind), name), State(digest, decisive, stamp and tuple(stamp))


def _write_entry(folder: Path, use: Use, state: State) -> State:
    """Record a use unless it is recorded, and return the state that stands. `WRITTEN` replaces any other."""
    path, draft = _entry_path(folder, use), folder / f"{uuid4().hex}.draft"
    with suppress(OSError, ValueError):
        if state == WRITTEN or not path.exists():
            draft.write_text(json.dumps([*use, *state]))
            draft.replace(path)
        return _read_entry(path)[1]
    # An incomplete ledger must not vouch for the runs.
    with suppress(OSError):
        (folder / _COMPLETE).unlink()
    return state


@dataclass
class Comparison:
    """A ledger, compared with how things are now.

    Attributes:
        changes: Phrases for the changes that make it another simulation.
        doubts: Phrases for why it may be another all the same.
        states: The present state of each use.
    """

    changes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    states: dict[Use, State] = field(default_factory=dict)
    is_current: bool = True
    """Whether every use is as it was recorded."""
    is_complete: bool = True
    """Whether the ledger has seen a whole run."""


def compare(folder: Path | None, surroundings: Surroundings) -> Comparison:
    """Compare the ledger in a folder, which need not exist, with how things are now."""
    found = Comparison()
    try:
        entries = sorted(map(_read_entry, folder.glob("*.json"))) if folder else []
    except OSError, ValueError:
        entries, folder, found.is_current = [], None, False
    for use, old in entries:
        now = found.states[use] = old if old == WRITTEN else surroundings.state(use, old)
        if now.digest != old.digest:
            found.is_current = False
            word = "is gone" if now.digest == ABSENT else "is new" if old.digest == ABSENT else "changed"
            decisive = old.decisive and now.decisive and now.digest != ABSENT
            (found.changes if decisive else found.doubts).append(f"{use} {word}")
    if not found.doubts:
        found.doubts = [use.name for use, _ in entries if use.kind is Kind.UNSEEN][:1]
    found.is_complete = bool(folder and (folder / _COMPLETE).exists())
    if not (found.doubts or found.is_complete):
        found.doubts.append("there is no record of what the stored runs used")
    return found


@dataclass
class _Watch:
    """What one process knows of a ledger."""

    noted: set[Use] = field(default_factory=set)
    files: dict[Use, tuple[Path, State]] = field(default_factory=dict)
    """The decisive files, whose stamps are looked at after each run."""
    is_complete: bool = False
    next_look: float = -math.inf


_watches: dict[str, _Watch] = {}


class Ledger:
    """A model's writer of a ledger. It writes nothing until it is opened, and travels with the model.

    Attributes:
        foreseen: The uses that are known before any run, with their states.
    """

    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self.foreseen: dict[Use, State] = {}
        self._declared: dict[Path, tuple[str, Stamp]] = {}
        self._folder: Path | None = None
        self._opened_ns, self._id = 0, uuid4().hex

    def __getstate__(self) -> dict[str, object]:
        # Workers read the foreseen states from the folder, which keeps each task small.
        return vars(self) | {"foreseen": dict.fromkeys(self.foreseen)}

    def declare(self, path: Path) -> str:
        """Watch a file that is part of the fingerprint, and return its digest."""
        stamp = stamp_of(path)
        self._declared[path] = file_digest(path), stamp
        return self._declared[path][0]

    def foresee(self, uses: Iterable[Use], written: Iterable[Use] = ()) -> None:
        """Take note of uses that are known before any run."""
        for use in self._undeclared(uses):
            self.foreseen[use] = self.surroundings.state(use)
        self.foreseen |= dict.fromkeys(written, WRITTEN)

    def _undeclared(self, uses: Iterable[Use]) -> list[Use]:
        uses = [use for use in uses if self.surroundings.path_of(use) not in self._declared]
        # A copy of the study may find other files at the same relative places.
        outside = any(use.kind is Kind.FILE and use.name.startswith("/") for use in uses)
        return [*uses, PLACE] if outside else uses

    def open(self, folder: Path, states: Mapping[Use, State]) -> None:
        """Record from now on in this folder, which starts with these states and the foreseen ones."""
        folder.mkdir(parents=True, exist_ok=True)
        for use, state in {**self.foreseen, **states}.items():
            _write_entry(folder, use, state)
        # The time by the file system's clock, which may not be this node's.
        (mark := folder / "opened").touch()
        self._folder, self._opened_ns, self._id = folder, mark.stat().st_mtime_ns, uuid4().hex

    @property
    def _watch(self) -> _Watch:
        if self._id not in _watches:
            _watches[self._id] = _Watch()
            for use in self.foreseen if self._folder else ():
                self._note(use, None)
        return _watches[self._id]

    def _recorded(self, use: Use) -> State | None:
        with suppress(OSError, ValueError):
            return _read_entry(_entry_path(self._folder, use))[1] if self._folder else None
        return None

    def _note(self, use: Use, stamp: Stamp) -> None:
        assert self._folder
        watch, state = self._watch, self._recorded(use)
        if not state and stamp and stamp[1] > self._opened_ns:
            use, stamp = Use(Kind.UNSEEN, "the runs read files that are written as they go"), None
        if not state and len(watch.noted) > _MOST_USES:
            use, stamp = Use(Kind.UNSEEN, "the runs use too many files to follow"), None
        if not state and use not in watch.noted:
            state = self.surroundings.state(use)
            if state.decisive and stamp and state.stamp not in (stamp, None):
                raise _edited(use)
            state = _write_entry(self._folder, use, state)
        watch.noted.add(use)
        if state and state.decisive and (path := self.surroundings.path_of(use)):
            watch.files[use] = path, state

    def note_written(self, use: Use) -> None:
        """Take note that a run is about to write a file, which is then no input, even if runs read it too."""
        stamp = stamp_of(self.surroundings.folder / use.name)
        if self._folder and ((stamp and stamp[1] <= self._opened_ns) or use in self._watch.files):
            _write_entry(self._folder, use, WRITTEN)
            self._watch.files.pop(use, None)

    def note_run(self, uses: Mapping[Use, Stamp], own_files: Collection[Use] = ()) -> None:
        """Record what a run has used, each file with the stamp that it had then.

        Raises:
            ModelError: If something changed meanwhile, so that the run may be of another simulation.
        """
        watch = self._watch
        if self._folder:
            for use in self._undeclared(
                use for use in uses if use not in watch.noted and use not in own_files
            ):
                self._note(use, uses.get(use))
            if not watch.is_complete:
                with suppress(OSError):
                    (self._folder / _COMPLETE).touch()
                watch.is_complete = True
        self.check_unchanged()

    def check_unchanged(self) -> None:
        """Raise `ModelError` if a file that the runs depend on has changed since the study began."""
        watch, began = self._watch, time.monotonic()
        if began < watch.next_look:
            return
        for path, (digest, stamp) in self._declared.items():
            if (now := stamp_of(path)) != stamp:
                if not (path.is_file() and file_digest(path) == digest):
                    raise ModelError(f"{path} changed or went missing while the study was running. {_ADVICE}")
                self._declared[path] = digest, now
        for use, (path, state) in list(watch.files.items()):
            if stamp_of(path) != state.stamp:
                found = self.surroundings.state(use)
                if found.digest == state.digest:
                    watch.files[use] = path, found
                elif found.digest != ABSENT and self._recorded(use) != WRITTEN:
                    raise _edited(use)
        # Thousands of files must not slow down a quick model by more than a tenth.
        if (seconds := time.monotonic() - began) > _QUICK_SECONDS and len(self._declared) + len(
            watch.files
        ) > 50:
            watch.next_look = began + 10 * seconds


_ADVICE = "The runs made before that are stored. Run the study again"


def _edited(use: Use) -> ModelError:
    return ModelError(
        f"the {use} changed while the study was running. {_ADVICE}. If it is no input of the model, list it "
        "in model.exclude"
    )


class WatchedModel(Model):
    """A model that may depend on more than its fingerprint says, and keeps a ledger of that."""

    ledger: Ledger
    spot_check: bool = True
    """Whether a stored run is repeated where the ledger cannot show that nothing has changed."""
