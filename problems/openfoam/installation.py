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
_LANDMARK = "blockMesh"
_USUAL_PLACES = ("usr/lib/openfoam/openfoam*", "opt/openfoam*", "opt/OpenFOAM*")


@dataclass(frozen=True)
class Installation:
    programs: Path
    variables: dict[str, str]
    """What to set besides PATH."""
    more_path: tuple[str, ...] = ()

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        path = inherited.get("PATH", os.defpath)
        # Its own mpirun must come first too. Otherwise PATH stays, since /usr/bin would hide much else.
        own = {
            name: self.programs / name for name in (_LANDMARK, "mpirun") if (self.programs / name).exists()
        }
        hidden = any(shutil.which(name, path=path) != str(program) for name, program in own.items())
        folders = [*self.more_path, *[str(self.programs)] * hidden, path]
        return {**inherited, **self.variables, "PATH": os.pathsep.join(folders)}


def _packaged(prefix: Path) -> Installation | None:
    """conda-forge's and Debian's, which need only WM_PROJECT_DIR."""
    for project in (prefix, prefix / "share/openfoam"):
        if (prefix / "bin" / _LANDMARK).is_file() and (project / "etc/controlDict").is_file():
            return Installation(prefix / "bin", {"WM_PROJECT_DIR": str(project)})
    return None


@cache
def _sourced(project: Path) -> Installation | None:
    """A build whose environment comes from etc/bashrc."""
    if not (project / "etc/bashrc").is_file():
        return None
    # The script takes its arguments for settings, so it must not see its own name.
    script = 'file=$1; shift; . "$file" >&2; env -0'
    command = ["bash", "-c", script, "bash", str(project / "etc/bashrc")]
    printed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout
    after = dict(os.fsdecode(line).split("=", 1) for line in printed.split(b"\0") if b"=" in line)
    path = after.pop("PATH", "")
    if not (landmark := shutil.which(_LANDMARK, path=path)) or "WM_PROJECT_DIR" not in after:
        return None
    added = tuple(folder for folder in path.split(os.pathsep) if folder not in os.get_exec_path())
    changed = {name: value for name, value in after.items() if os.environ.get(name) != value}
    return Installation(Path(landmark).parent, changed, added)


def _at(folder: Path) -> Installation | None:
    return _packaged(folder) or _sourced(folder)


def _candidates() -> Iterator[Installation | None]:
    if landmark := shutil.which(_LANDMARK):
        programs = Path(landmark).absolute().parent
        yield _packaged(programs.parent) or _packaged(programs.resolve().parent)
        if "WM_PROJECT_DIR" in os.environ:
            yield Installation(programs, {})
    for pattern in _USUAL_PLACES:
        yield from map(_at, sorted(Path("/").glob(pattern), key=by_number, reverse=True))


def find_installation(chosen: Path | None = None) -> Installation:
    """The study's choice, then the variable's, then what is on PATH, then the usual places."""
    named = chosen or os.environ.get(VARIABLE)
    if not named:
        for installation in filter(None, _candidates()):
            return installation
        raise ModelError(f"OpenFOAM was not found. {HOW_TO_GET_IT}")
    if found := _at(Path(named).expanduser().absolute()):
        return found
    raise ModelError(
        f"{'model.installation' if chosen else VARIABLE}: {named} holds no OpenFOAM: it has neither "
        f"bin/{_LANDMARK} nor an etc/bashrc that provides it. {HOW_TO_GET_IT}"
    )
