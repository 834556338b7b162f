"""Finding OpenFOAM, and the environment that it runs in."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from problems.external.outputs import by_number
from problems.model import ModelError

VARIABLE = "PCE_OPENFOAM"
HOW_TO_GET_IT = (
    "Install it with `micromamba create -p ~/openfoam -c conda-forge openfoam` or `apt install openfoam`, or "
    f"load your site's module. If it is not on PATH, set {VARIABLE} or model.installation to its folder"
)
_MARKER_PROGRAM = "blockMesh"
"""Every OpenFOAM has it, so finding it finds an installation."""
_USUAL_PLACES = ("usr/lib/openfoam/openfoam*", "opt/openfoam*", "opt/OpenFOAM*")


@dataclass(frozen=True)
class Installation:
    """An OpenFOAM installation: the folder of its programs, and the environment that they need."""

    programs: Path
    variables: dict[str, str]
    """The environment variables to set, besides PATH."""
    more_path: tuple[str, ...] = ()

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """The inherited environment, with what OpenFOAM needs added."""
        path = inherited.get("PATH", os.defpath)
        # The folder goes first only if PATH finds another OpenFOAM or mpirun, or none. It may be /usr/bin,
        # which would hide the user's own programs.
        own = [self.programs / name for name in (_MARKER_PROGRAM, "mpirun")]
        hidden = any(one.exists() and shutil.which(one.name, path=path) != str(one) for one in own)
        folders = [*self.more_path, str(self.programs), path] if hidden else [*self.more_path, path]
        return {**inherited, **self.variables, "PATH": os.pathsep.join(folders)}


def _packaged(prefix: Path) -> Installation | None:
    """The installation at a prefix, if it is laid out as conda-forge's or Debian's."""
    for project in (prefix, prefix / "share/openfoam"):
        if (prefix / "bin" / _MARKER_PROGRAM).is_file() and (project / "etc/controlDict").is_file():
            tutorials = (
                {"FOAM_TUTORIALS": str(project / "tutorials")} if (project / "tutorials").is_dir() else {}
            )
            return Installation(prefix / "bin", {"WM_PROJECT_DIR": str(project), **tutorials})
    return None


@cache
def _sourced(project: Path) -> Installation | None:
    """The installation in a folder, if sourcing its etc/bashrc provides one."""
    if not (project / "etc/bashrc").is_file():
        return None
    # The script takes its arguments for settings, so it must not see its own name.
    script = 'file=$1; shift; . "$file" >&2; env -0'
    command = ["bash", "-c", script, "bash", str(project / "etc/bashrc")]
    printed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout
    after = dict(os.fsdecode(line).split("=", 1) for line in printed.split(b"\0") if b"=" in line)
    path = after.pop("PATH", "")
    if not (marker := shutil.which(_MARKER_PROGRAM, path=path)) or "WM_PROJECT_DIR" not in after:
        return None
    added = tuple(folder for folder in path.split(os.pathsep) if folder not in os.get_exec_path())
    changed = {name: value for name, value in after.items() if os.environ.get(name) != value}
    return Installation(Path(marker).parent, changed, added)


def _at(folder: Path) -> Installation | None:
    return _packaged(folder) or _sourced(folder)


def _candidates() -> Iterator[Installation | None]:
    if marker := shutil.which(_MARKER_PROGRAM):
        programs = Path(marker).absolute().parent
        yield _packaged(programs.parent) or _packaged(programs.resolve().parent)
        if "WM_PROJECT_DIR" in os.environ:
            yield Installation(programs, {})
    for pattern in _USUAL_PLACES:
        yield from map(_at, sorted(Path("/").glob(pattern), key=by_number, reverse=True))


def find_installation(chosen: Path | None = None) -> Installation:
    """Find OpenFOAM: in the folder `chosen`, else in $PCE_OPENFOAM, else on PATH or in the usual places.

    Raises:
        ModelError: If there is none, or none in a folder that the user named.
    """
    named = chosen or os.environ.get(VARIABLE)
    if not named:
        for installation in filter(None, _candidates()):
            return installation
        raise ModelError(f"OpenFOAM was not found. {HOW_TO_GET_IT}")
    if found := _at(Path(named).expanduser().absolute()):
        return found
    raise ModelError(
        f"{'model.installation' if chosen else VARIABLE}: {named} holds no OpenFOAM: it has neither "
        f"bin/{_MARKER_PROGRAM} nor an etc/bashrc that provides it. {HOW_TO_GET_IT}"
    )
