"""Reading a user's case folder."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from problems.external.placeholders import BRACES
from problems.external.template import Template
from problems.model import ModelError, matches
from problems.openfoam.allrun import RESTORES_START, commands_of

MESH = "constant/polyMesh"
_SOLVE_OUTPUTS = (
    "log",
    "log.*",
    "*.log",
    "postProcessing",
    "processor[0-9]*",
    "processors[0-9]*",
    "VTK",
    "dynamicCode",
    "*.foam",
)
_MESH_SOURCES = ("*[mM]eshDict*", "surfaceFeature*Dict", "constant/triSurface", "constant/geometry")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def time_of(name: str) -> float | None:
    """The time that a folder's name stands for, or None if it is not a number."""
    return float(name) if re.fullmatch(r"-?\d+(\.\d*)?(e[-+]?\d+)?", name) else None


def time_folders(folder: Path) -> list[Path]:
    """The time folders within a folder, from the earliest to the latest."""
    found = [path for path in folder.glob("*") if time_of(path.name) is not None and path.is_dir()]
    return sorted(found, key=lambda path: float(path.name))


def _without_comments(text: bytes) -> str:
    return _COMMENT.sub("", text.decode(errors="replace"))


def _word_after(keyword: str, text: str) -> str | None:
    """The value of the last one-word entry with this keyword.

    It is found by a pattern, since no parser but OpenFOAM's own reads every valid dictionary.
    """
    found = re.findall(rf"(?<![\w$]){keyword}\s+([^\s;]+)\s*;", text)
    return found[-1] if found else None


class Case:
    """A user's case. Creating it adds its files to `template`, without the output of earlier solves.

    Attributes:
        start: The name of the time folder with the initial fields. 0.orig stands in for a missing 0.
        from_original: Whether the template's 0 is the user's 0.orig.
    """

    def __init__(self, root: Path, template: Template, exclude: Iterable[str]) -> None:
        if not (control := root / "system/controlDict").is_file():
            raise ModelError(f"model.openfoam: {root} is not an OpenFOAM case: it has no system/controlDict")
        self.template = template
        settings = _without_comments(control.read_bytes())
        times = [path.name for path in time_folders(root)]
        self.from_original = "0" not in times and (root / "0.orig").is_dir()
        times = ["0", *times] if self.from_original else times
        wanted = time_of(_word_after("startTime", settings) or "")
        from_start_time = _word_after("startFrom", settings) == "startTime"
        named = [name for name in times if from_start_time and float(name) == wanted]
        self.start = next(iter(named or times), "0")

        def left_out(name: str) -> bool:
            leftover = name != self.start if time_of(name) is not None else matches(name, _SOLVE_OUTPUTS)
            return ("/" not in name and leftover) or matches(name, exclude)

        template.add_folder(root, left_out)
        if self.from_original:
            self._rename("0.orig", "0")

    def _rename(self, old: str, new: str) -> None:
        """Let one folder of the template take the place of another."""
        sources = self.template.sources
        for name in [name for name in sources if name.startswith(f"{new}/")]:
            del sources[name]
        for name in [name for name in sources if name.startswith(f"{old}/")]:
            sources[name.replace(old, new, 1)] = sources.pop(name)

    def start_from_original(self, scripts: str, edited: Iterable[str]) -> None:
        """Put 0.orig in the place of 0, if these scripts do so, or if it is 0.orig that has the inputs."""
        own = [name for name in self.template.sources if name.startswith("0.orig/")]
        has_inputs = any(name in own for name in edited) or any(
            BRACES.search(self.template.text(one)) for one in own
        )
        if own and (has_inputs or RESTORES_START.search(scripts)):
            self._rename("0.orig", "0")
            self.from_original = True

    def mesh_from_original(self) -> None:
        """Let polyMesh.orig stand in for a missing mesh."""
        if not self.has_mesh and any(name.startswith(f"{MESH}.orig/") for name in self.template.sources):
            self._rename(f"{MESH}.orig", MESH)

    def scripts_behind(self, words: Iterable[str]) -> str:
        """The commands of the case's shell scripts that these words name, and of those that they call."""
        names, texts = [os.path.normpath(word) for word in words], {}
        for name in names:
            if name not in texts and name in self.template.sources:
                text = os.fsdecode(self.template.text(name))
                texts[name] = "\n".join(commands_of(text)) if re.match(r"#!.*sh\b", text) else ""
                names += map(os.path.normpath, re.findall(r"[\w./-]+", texts[name]))
        return "\n".join(filter(None, texts.values()))

    def name_in_runs(self, name: str) -> str:
        """A file's name in a run's folder, where 0.orig may have become 0."""
        return name if name in self.template.sources else name.replace("0.orig/", "0/", 1)

    def text(self, name: str) -> str:
        """A file's text without comments. Empty if the case has no such file."""
        return _without_comments(self.template.text(name)) if name in self.template.sources else ""

    def settings_text(self) -> str:
        """The text of system/ and of the top-level files. An #include may put a setting in any of them."""
        return "\n".join(
            self.text(name) for name in self.template.sources if name.startswith("system/") or "/" not in name
        )

    @property
    def application(self) -> str | None:
        """The solver. The Foundation's cases name a module in its place, which foamRun loads."""
        text = self.text("system/controlDict")
        modular = "foamMultiRun" if "regionSolvers" in text else _word_after("solver", text) and "foamRun"
        return _word_after("application", text) or modular

    @property
    def has_residual_control(self) -> bool:
        return "residualControl" in self.settings_text()

    @property
    def stops_once_settled(self) -> bool:
        """Whether its runTimeControl ends a solve that has settled, and never one that is going wrong."""
        text = self.settings_text()
        settles = "runTimeControl" in text and re.search(r"type\s+average\b|mode\s+minimum", text)
        return bool(settles) and not re.search(r"equationMaxIter|minTimeStep|mode\s+maximum", text)

    @property
    def writes_at_fixed_times(self) -> bool:
        """Whether all runs of a transient case write at the same times, whatever their inputs."""
        text = self.text("system/controlDict").partition("functions")[0]
        adjusts = _word_after("adjustTimeStep", text) in ("yes", "on", "true")
        control = _word_after("writeControl", text) or "timeStep"
        return control in ("runTime", "adjustableRunTime", "adjustable") or (
            control == "timeStep" and not adjusts
        )

    @property
    def is_steady(self) -> bool:
        scheme = re.search(r"ddtSchemes\s*\{[^}]*\bdefault\s+steadyState", self.text("system/fvSchemes"))
        return bool(scheme) or "simplefoam" in (self.application or "").lower()

    @property
    def has_mesh(self) -> bool:
        return any(name in self.template.sources for name in (f"{MESH}/points", f"{MESH}/points.gz"))

    def mesh_sources(self, words: Collection[str] = ()) -> list[str]:
        """The files that a mesher reads, or a command with these words, and those that they include."""
        names, own = self.template.sources, tuple(f"{Path(word).name}Dict" for word in words)
        found = [name for name in names if matches(name, _MESH_SOURCES) and "dynamicMesh" not in name]
        found += [
            one for one in names if one not in found and (one in words or Path(one).name.startswith(own))
        ]
        for name in found:
            for included in re.findall(r'#s?include\w*\s+"([^"]+)"', self.text(name)):
                file_name = PurePosixPath(included).name
                found += [other for other in names if Path(other).name == file_name and other not in found]
        return found
