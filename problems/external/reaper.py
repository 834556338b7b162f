"""A helper process that starts a worker's programs, and ends them even if the worker is killed.

It reads one JSON request per line, and answers with the program's process id and then its outcome. The end
of its input means that the worker is gone. It also ends a program that exceeds its limit of time or disk,
and reports the files that it was seen to use. It runs as a script, and may import only the standard library.
"""

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

GRACE_SECONDS = 1.0
"""The wait between SIGTERM and SIGKILL, in which a program can release its licence."""
_RESERVE_BYTES = 250_000_000
"""The space to leave free on the scratch disk, which may hold the results too."""
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_LIBC = ctypes.CDLL(None)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _LIBC.prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(status.parent.name))
    return found


def _any_child_lives() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _end_all(group: int, grace: float) -> None:
    """End every descendant. Those that left the process group become our children as their parents die."""
    deadline = time.monotonic() + grace
    asked: set[int] = set()
    while _any_child_lives() and time.monotonic() < deadline + 30:
        forced = time.monotonic() > deadline
        for target in {-group, *_children()}:
            if forced or target not in asked:
                with contextlib.suppress(OSError):
                    os.kill(target, signal.SIGKILL if forced else signal.SIGTERM)
            asked.add(target)
        time.sleep(0.01)
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)


def _bytes_in(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total


class _DiskWatch:
    """Checks a run's use of the disk, at growing intervals to spare a shared file system."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request, self.began = request, time.monotonic()
        self.due = self.began + 0.05
        self.reserve = min(shutil.disk_usage(request["folder"]).free // 2, _RESERVE_BYTES)

    def excess(self, meanwhile: Callable[[], None]) -> str | None:
        """Which limit is exceeded: "log", "folder" or "disk". None if none is, or if no check is due.

        `meanwhile` is called with each check, and counts in its time.
        """
        if (now := time.monotonic()) < self.due:
            return None
        meanwhile()
        request = self.request
        with contextlib.suppress(OSError):
            if max(Path(request[log]).stat().st_size for log in ("stdout", "stderr")) > request["log_bytes"]:
                return "log"
            if _bytes_in(request["folder"]) > request["folder_bytes"]:
                return "folder"
            if shutil.disk_usage(request["folder"]).free < self.reserve:
                return "disk"
        self.due = now + max(min(0.05 + (now - self.began) / 50, 2), 20 * (time.monotonic() - now))
        return None


def _descendants(pid: int) -> list[int]:
    children: list[int] = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_bytes().split())
    return [member for child in children for member in (child, *_descendants(child))]


class _FileWatch:
    """Samples the programs, libraries and data files that a run has open, from Linux's /proc."""

    def __init__(self, folder: str) -> None:
        self.ignored = (f"{folder}/", "/proc/", "/sys/", "/dev/")
        self.read: dict[str, tuple[int, int, int]] = {}
        """Each with its size and times of change, when it was first seen."""
        self.written: set[str] = set()

    def _see(self, name: str) -> None:
        if name.startswith("/") and name not in self.read and not name.startswith(self.ignored):
            with contextlib.suppress(OSError):
                if stat.S_ISREG((found := Path(name).stat()).st_mode):
                    self.read[name] = found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def sample(self) -> None:
        for process in (Path(f"/proc/{pid}") for pid in _descendants(os.getpid())):
            with contextlib.suppress(OSError):
                for line in os.fsdecode((process / "maps").read_bytes()).splitlines():
                    if len(parts := line.split(maxsplit=5)) == 6 and "x" in parts[1]:
                        self._see(parts[5])
                for link in (process / "fd").iterdir():
                    # The link's own permissions say how the file was opened.
                    add = self.written.add if link.lstat().st_mode & stat.S_IWUSR else self._see
                    add(str(link.readlink()))


def _answer(**message: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        line = json.dumps(message).encode() + b"\n"
        while line:
            line = line[os.write(1, line) :]


def _start(request: dict[str, Any]) -> subprocess.Popen[bytes]:
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) < request["cores"]:
        # A launcher binds each rank to one core. The kernel still holds us to the job's allocation.
        os.sched_setaffinity(0, range(os.cpu_count() or 1))
    with (
        Path(request["stdin"]).open("rb") as stdin,
        Path(request["stdout"]).open("ab") as stdout,
        Path(request["stderr"]).open("ab") as stderr,
    ):
        return subprocess.Popen(
            request["arguments"],
            cwd=request["folder"],
            env=request["environment"],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            process_group=0,
            preexec_fn=lambda: _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL),
        )


def _serve(request: dict[str, Any], wakeups: int) -> None:
    """Run one program to its end, and report. `wakeups` is the pipe to which signals are written."""
    try:
        watch, child = _DiskWatch(request), _start(request)
    except (OSError, ValueError) as error:
        _answer(error=str(error))
        return
    _answer(pid=child.pid)
    deadline = time.monotonic() + request["seconds"]
    signals, abandoned, excess, files = b"", False, None, _FileWatch(request["folder"])
    while child.poll() is None and not abandoned and time.monotonic() < deadline:
        if excess := watch.excess(files.sample):
            break
        ready = select.select([0, wakeups], [], [], max(min(deadline, watch.due) - time.monotonic(), 0))[0]
        abandoned = 0 in ready
        signals += os.read(wakeups, 512) if wakeups in ready else b""
    status = child.poll()
    # A program that is filling the disk gets no grace period.
    _end_all(child.pid, 0 if excess else GRACE_SECONDS)
    if abandoned:
        shutil.rmtree(request["folder"], ignore_errors=True)
    read = {name: stamp for name, stamp in files.read.items() if name not in files.written}
    _answer(status=status, excess=excess, signalled=bool(set(signals) - {signal.SIGCHLD}), read=read)


def main() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 1)
    # SLURM sends its time-limit warning to every process of a job. Programs inherit this handling.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    # A program that reads the terminal then gets an error, and is not stopped for ever.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    wakeups, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    _answer(ready=True)
    for line in sys.stdin:
        _serve(json.loads(line), wakeups)


if __name__ == "__main__":
    main()
