"""A case's own scripts: the steps of a plain Allrun, and the programs to watch in any other."""

import re
import shlex
import shutil
from pathlib import Path

ALLRUN = "Allrun"
RESTORES_START = re.compile(r"restore0Dir|0\.orig/?\s+(\./)?0\b")

_PREAMBLE = re.compile(r'cd "?\$\{0%/\*\}"?( \|\| exit( 1)?)?|(\.|source) \S+/RunFunctions"?|touch \S+\.foam')
_APPLICATION = r'"?(\$\(getApplication\)|`getApplication`|\$application)"?'
_PLAIN_STEP = re.compile(r"runApplication ((?:-s(?:uffix)? \S+ |-[ao] |-append |-overwrite )*)(\w+(?: .*)?)")
_NEEDS_A_SHELL = re.compile(r"[$`*?|&;<>{~]")
_MESHER = re.compile(
    r"(blockMesh|surfaceFeature\w+|snappyHexMesh.* -overwrite|extrudeMesh|topoSet|checkMesh|\w+ToFoam)\b"
)
"""These read no field, so what they make depends on their own dictionaries alone."""
_MAY_FAIL = re.compile(r"foamDictionary|foamList\w+|foamGetDict|foamEtcFile|paraFoam|gnuplot")


def commands_of(script: str) -> list[str]:
    """A script's lines, joined where they are continued, without comments and with single spaces."""
    lines = re.sub(r"(?<!\S)#.*", "", script).replace("\\\n", " ").splitlines()
    return [" ".join(line.split()) for line in lines if line.strip()]


def plain_steps(script: str, application: str) -> tuple[list[list[str]], list[list[str]]] | None:
    """The meshers and the other steps of a script that only runs programs in turn. Otherwise None."""
    mesh: list[list[str]] = []
    steps: list[list[str]] = []
    logged = set()
    for line in commands_of(script):
        if _PREAMBLE.fullmatch(line) or re.fullmatch(f"application={_APPLICATION}", line):
            continue
        if line == "restore0Dir" and not steps:
            continue
        step = _PLAIN_STEP.fullmatch(re.sub(_APPLICATION, application, line))
        if not step or _NEEDS_A_SHELL.search(step[2]) or step[2].count('"') % 2 or step[2].count("'") % 2:
            return None
        words = shlex.split(step[2])
        # runApplication skips a program whose log exists.
        if (step[1], words[0]) in logged and not step[1].startswith(("-a", "-o")):
            return None
        logged.add((step[1], words[0]))
        (mesh if not steps and _MESHER.match(step[2]) else steps).append(words)
    return (mesh, steps) if steps else None


def programs_to_watch(scripts: str, application: str, search_path: str) -> dict[str, str]:
    """The paths of the programs whose failure fails a run, though the scripts would carry on.

    They are OpenFOAM's own and those behind runApplication, unless a script tests their status itself.
    """
    lines = [line for line in commands_of(scripts) if not re.search(r"\|\||^(if|while|until) ", line)]
    text = re.sub(_APPLICATION, application, "\n".join(lines)).replace("runParallel", "runParallel mpirun")
    launched = {*re.findall(r"run(?:Application|Parallel) (?:-s \S+ |-\S+ )*(\w+)", text), "mpirun", "m4"}
    found = {}
    for name in sorted(set(re.findall(r"\w+", text))):
        path = None if _MAY_FAIL.fullmatch(name) else shutil.which(name, path=search_path)
        if path and (name in launched or b"libOpenFOAM.so" in Path(path).read_bytes()):
            found[name] = path
    return found
