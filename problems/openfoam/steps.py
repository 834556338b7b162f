"""Running OpenFOAM's programs in a run's folder."""

import re
from itertools import count
from pathlib import Path

from problems.external.placeholders import Values, fill_text
from problems.external.process import ProgramFailed, Workspace, log_tails
from problems.model import RunFailed
from problems.openfoam.case import MESH
from problems.openfoam.logs import raise_any_crash

_INVERTED = re.compile(r"Zero or negative cell volume|Open cells found|negative cell volume")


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
