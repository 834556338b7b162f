"""Claims on work in a results folder, so that two commands do not pay for the same runs.

A claim is a file that its process keeps touching. It needs no lock, which some cluster file systems lack, and
it lapses when its process dies. Nothing but cost depends on it: the store is safe with any number of writers.
"""

import json
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import psutil

HEARTBEAT_SECONDS, LAPSE_SECONDS = 5.0, 30.0
_LONG_AGO_SECONDS = 600
"""More than the clocks of two nodes differ by."""


class Holder(NamedTuple):
    """Who has made a claim, and on what."""

    host: str
    process: int
    started: float
    work: Any

    @classmethod
    def here(cls, work: Any) -> Holder:
        return cls(socket.gethostname(), os.getpid(), psutil.Process().create_time(), work)

    @property
    def is_alive(self) -> bool:
        """Of a process on this host."""
        try:
            process = psutil.Process(self.process)
            return abs(process.create_time() - self.started) < 5 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


class Claim:
    """One process's claim. It is not held until `take` succeeds.

    Args:
        folder: Where the claims are.
        topic: Only claims of one topic compete.
        work: What is claimed, as JSON.
        overlaps: Whether the work of another claim overlaps this one's.
    """

    def __init__(
        self, folder: Path, topic: str, work: Any = None, overlaps: Callable[[Any], bool] = lambda _: True
    ) -> None:
        self._path, self._topic = folder / f"{topic}.{uuid4().hex}.claim", topic
        self._holder, self._overlaps = Holder.here(work), overlaps
        self._beating: threading.Event | None = None
        self._last_beats: dict[Path, tuple[float, float]] = {}

    def _living_holder(self, path: Path) -> Holder | None:
        # Opening a file makes NFS fetch its attributes again.
        with suppress(OSError, ValueError, TypeError), path.open("rb") as file:
            holder, beat = Holder(*json.load(file)), os.fstat(file.fileno()).st_mtime
            if self._last_beats.get(path, (None,))[0] != beat:
                self._last_beats[path] = beat, time.monotonic()
            silent = time.monotonic() - self._last_beats[path][1] > LAPSE_SECONDS
            if holder.host == self._holder.host:
                lapsed = not holder.is_alive
            else:
                lapsed = silent or time.time() - beat > _LONG_AGO_SECONDS
            if not lapsed:
                return holder
            path.unlink()
        return None

    def _write(self) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            (draft := self._path.with_suffix(".draft")).write_text(json.dumps(self._holder))
            draft.replace(self._path)

    def _beat(self, ended: threading.Event) -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._path)

    def _rivals(self) -> dict[Path, Holder]:
        others = (path for path in self._path.parent.glob(f"{self._topic}.*.claim") if path != self._path)
        found = {path: self._living_holder(path) for path in others}
        return {path: one for path, one in found.items() if one and self._overlaps(one.work)}

    def take(self) -> Holder | None:
        """Try to take the claim. Returns who is in the way, or None if it is now held.

        Of two that come at once, the one with the later name withdraws (Burns and Lynch, 1993).
        """
        if not self._beating:
            if rivals := self._rivals():
                return next(iter(rivals.values()))
            self._write()
            self._beating = threading.Event()
            threading.Thread(target=self._beat, args=[self._beating], daemon=True).start()
        rivals = self._rivals()
        if any(path < self._path for path in rivals):
            self.release()
        return next(iter(rivals.values()), None)

    def release(self) -> None:
        if self._beating:
            self._beating.set()
            self._beating = None
            with suppress(OSError):
                self._path.unlink()
