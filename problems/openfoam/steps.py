"""Running OpenFOAM's programs in a run's folder."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

from problems.external.placeholders import Values, fill_text
from problems.external.process import ProgramFailed, Workspace, last_text, log_tails
from problems.model import RunFailed
from problems.openfoam.case import MESH, time_folders
from problems.openfoam.logs import logs_of, raise_any_crash

_INVERTED = re.compile(r"Zero or negative cell volume|Open cells found|negative cell volume")
_NOT_FOUND = re.compile(r"^.*: (?:line )?\d+: (\S+): (?:command )?not found$", re.MULTILINE)
_WATCHER = """#!/bin/sh
{program} "$@"
status=$?
[ $status = 0 ] || echo "{name} exited with status $status" >> {failures}
exit $status
"""


def run_step(workspace: Workspace, arguments: list[str], values: Values) -> Path:
    """Run one command of a case, and return its log.

    The log's name is numbered, since OpenFOAM's `runApplication` skips a program if log.PROGRAM exists.
    """
    title = Path(arguments[0]).name
    number = next(number for number in count(1) if not any(workspace.folder.glob(f"log.{number}.*")))
    log = workspace.folder / f"log.{number}.{title}"
    try:
        workspace.run([fill_text(word, values) for word in arguments], title, log, log)
    except ProgramFailed as failure:
        raise_any_crash(workspace.folder, str(failure))
        raise
    raise_any_crash(workspace.folder)
    return log


def run_script(
    workspace: Workspace, arguments: list[str], values: Values, watched: Mapping[str, str]
) -> None:
    """Run a case's script, which fails if any of the `watched` programs does, though the script carries on.

    Each has a stand-in on PATH that takes note of its status.
    """
    (stand_ins := workspace.folder / ".watched").mkdir()
    (failures := stand_ins / ".failures").touch()
    for name, program in watched.items():
        text = _WATCHER.format(program=shlex.quote(program), name=name, failures=shlex.quote(str(failures)))
        (stand_ins / name).write_text(text)
        (stand_ins / name).chmod(0o755)
    # Some sites forbid programs in scratch folders. PATH then passes over the stand-ins, and the logs decide.
    path = os.pathsep.join([str(stand_ins), workspace.environment.get("PATH", os.defpath)])
    failure = None
    try:
        run_step(replace(workspace, environment={**workspace.environment, "PATH": path}), arguments, values)
    except ProgramFailed as error:
        failure = error
    finally:
        failed = failures.read_text().splitlines() if failures.exists() else []
        shutil.rmtree(stand_ins, ignore_errors=True)
    logs = logs_of(workspace.folder)
    for log in logs:
        failed += [
            f"{name} was not found" for name in _NOT_FOUND.findall(last_text(log)) if f".{name}" in log.name
        ]
    if failed:
        own = [log for log in logs if f".{failed[0].split()[0]}" in log.name]
        raise ProgramFailed(f"{failed[0]}, in {Path(arguments[0]).name}{log_tails(*own[-1:] or logs[-1:])}")
    # A script's status is that of its last command, which often only draws a plot.
    if failure and not any("gnuplot" in last_text(log, 300).lower() for log in logs[-2:]):
        raise failure


def stage_original(folder: Path, is_restored: bool) -> None:
    """Give a script the 0.orig that it expects, with this run's values, and no 0 if it makes that itself."""
    shutil.rmtree(folder / "0.orig", ignore_errors=True)
    if is_restored:
        (folder / "0").rename(folder / "0.orig")
    else:
        shutil.copytree(folder / "0", folder / "0.orig")


def reconstruct(workspace: Workspace, has_regions: bool) -> None:
    """Put together the last two times of a decomposed run, unless its steps have."""
    folder, regions = workspace.folder, ["-allRegions"] if has_regions else []
    parts = [time for part in sorted(folder.glob("processor*"))[:1] for time in time_folders(part)[1:]]
    if (
        times := [time.name for time in parts[-2:]]
        if parts and not (folder / parts[-1].name).exists()
        else []
    ):
        if not any(folder.glob("processor*/constant/**/cellProcAddressing*")):
            run_step(workspace, ["reconstructParMesh", "-constant", *regions], {})
        run_step(workspace, ["reconstructPar", "-time", ",".join(times), *regions], {})


def mesh_stamp(folder: Path) -> list[int]:
    """The modification times of the mesh's points, to tell when a program rewrites them. Empty if no mesh."""
    return [path.stat().st_mtime_ns for path in (folder / MESH).glob("points*")]


def check_cells(workspace: Workspace) -> None:
    """Fail the run if checkMesh reports inverted cells.

    Its exit status is always 0, and its own verdict rejects usable meshes for their aspect ratio.
    """
    log = run_step(workspace, ["checkMesh", "-noTopology", "-constant", "-noZero"], {})
    if _INVERTED.search(log.read_text(errors="replace")):
        raise RunFailed(f"the mesh has inverted cells{log_tails(log)}")
