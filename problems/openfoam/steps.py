"""Running OpenFOAM's programs in a run's folder."""

import re
from itertools import count
from pathlib import Path

from problems.external.folder_model import Values
from problems.external.placeholders import fill_text
from problems.external.process import Job, ProgramFailed, log_tails
from problems.model import RunFailed
from problems.openfoam.case import MESH
from problems.openfoam.logs import raise_any_crash

_INVERTED = re.compile(r"Zero or negative cell volume|Open cells found|negative cell volume")


def run_step(job: Job, arguments: list[str], values: Values) -> Path:
    """Returns the log. Its name is numbered, since `runApplication` skips a program whose log exists."""
    title = Path(arguments[0]).name
    number = next(number for number in count(1) if not any(job.folder.glob(f"log.{number}.*")))
    log = job.folder / f"log.{number}.{title}"
    try:
        job.run([fill_text(word, values) for word in arguments], title, log, log)
    except ProgramFailed as failure:
        raise_any_crash(job.folder, str(failure))
        raise
    raise_any_crash(job.folder)
    return log


def mesh_stamp(folder: Path) -> list[int]:
    """Changes when a program writes the mesh, and is empty without one."""
    return [path.stat().st_mtime_ns for path in (folder / MESH).glob("points*")]


def check_cells(job: Job) -> None:
    """checkMesh exits with 0 whatever it finds, and fails sound meshes on their aspect ratio."""
    log = run_step(job, ["checkMesh", "-noTopology", "-constant", "-noZero"], {})
    if _INVERTED.search(log.read_text(errors="replace")):
        raise RunFailed(f"the mesh has inverted cells{log_tails(log)}")
