"""What in a case could be uncertain, and which of its results could be outputs."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from problems.openfoam.case import Case
from problems.openfoam.entries import Keys, values_in
from problems.openfoam.solution import SURFACE

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_VALUE = re.compile(
    rf"(?P<before>(?:uniform|constant)\s+|(?:[A-Za-z]\w*\s+)?\[[^\]]*\]\s*)?"
    rf"(?:(?P<number>{_NUMBER})|\(\s*(?P<vector>(?:{_NUMBER}\s*){{3}})\))(?P<after>\s*\[[^\]]*\])?"
)
_SET_ON_PATCH = {
    "fixedValue": "value", "movingWallVelocity": "value", "uniformFixedValue": "uniformValue",
    "freestream": "freestreamValue", "freestreamVelocity": "freestreamValue", "fixedGradient": "gradient",
    "flowRateInletVelocity": "volumetricFlowRate massFlowRate", "rotatingWallVelocity": "omega",
    "surfaceNormalFixedValue": "refValue", "totalPressure": "p0", "totalTemperature": "T0",
    "tractionDisplacement": "traction pressure", "externalWallHeatFluxTemperature": "Q q h Ta",
}  # fmt: skip
"""The entries that set each kind of condition."""
_PROPERTIES = [
    "nu",
    "mu",
    "DT",
    "E",
    "rho",
    "omega",
    "sigma",
    "kappa",
    "Cp",
    "Pr",
    "beta",
    "Ubar",
    "molWeight",
]
_LIKELY_OUTPUTS = ["U", "T", "D", "p", "p_rgh", "rho"]
_LARGEST_DICTIONARY = 200_000


class Candidate(NamedTuple):
    """An entry that could be uncertain."""

    rank: int
    """The lowest is the likeliest."""
    name: str
    file: str
    keys: Keys
    text: str
    """Its new value, where NAME stands for the input."""
    value: float


def _candidate(rank: int, name: str, file: str, keys: Keys, text: str) -> Iterator[Candidate]:
    """A number gives itself, and so does a vector's one nonzero part. Any other vector gives a factor."""
    if not (match := _VALUE.fullmatch(text)):
        return
    numbers = [float(one) for one in (match["number"] or match["vector"]).split()]
    if not (set_ones := [one for one in numbers if one]):
        return
    is_factor = len(set_ones) > 1
    parts = [("{{ %r * NAME }}" % one if is_factor else "{{ NAME }}") if one else "0" for one in numbers]  # noqa: UP031
    new = " ".join(
        [*(match["before"] or "").split(), parts[0] if match["number"] else f"({' '.join(parts)})"]
    )
    name = re.sub(r"\W+", "_", name + "_factor" * is_factor, flags=re.ASCII).strip("_")
    yield Candidate(rank, name, file, keys, new + (match["after"] or ""), 1.0 if is_factor else set_ones[0])


def _entries(case: Case, name: str) -> dict[Keys, str]:
    is_small = (
        name in case.template.sources and case.template.sources[name].stat().st_size < _LARGEST_DICTIONARY
    )
    return values_in(case.template.text(name)) if is_small else {}


def _on_patches(case: Case, file: str) -> Iterator[Candidate]:
    entries, field = _entries(case, file), PurePosixPath(file).name
    rank = {"U": 0, "D": 0, "T": 3}.get(field, 6)
    for keys, kind in entries.items():
        if keys[0] == "boundaryField" and keys[2:] == ("type",):
            for own in ((*keys[:2], key) for key in _SET_ON_PATCH.get(kind, "").split()):
                # A macro leads to the entry that the patch shares with others.
                macro = re.fullmatch(r"(?:uniform\s+)?\$(\w+)", entries.get(own, ""))
                source = (macro[1],) if macro else own
                yield from _candidate(rank, f"{field}_{keys[1]}", file, source, entries.get(source, ""))


def _in_properties(case: Case, file: str) -> Iterator[Candidate]:
    for keys, text in _entries(case, file).items():
        key = keys[-2] if keys[-1] == "value" and len(keys) > 1 else keys[-1]
        if file.endswith("/g") and key == "value":
            yield from _candidate(4, "gravity", file, keys, text)
        elif key in _PROPERTIES:
            owner = keys[0] if len(keys) > 1 and keys[0] not in ("mixture", key) else ""
            yield from _candidate(1 if key in _PROPERTIES[:4] else 5, f"{key}_{owner}", file, keys, text)
        elif len(keys) == 1 and key in ("T", "p"):
            yield from _candidate(3 if key == "T" else 5, key, file, keys, text)
        elif keys[0] != "FoamFile" and re.search(r"\d\.\d|\de-", text) and "Dict" not in file:
            yield from _candidate(7, key, file, keys, text)


def _start_fields(case: Case) -> list[str]:
    return [
        name
        for name in case.template.sources
        if name.startswith(f"{case.start}/")
        and re.search(r"class\s+(vol|area)\w+Field\s*;", case.text(name)[:4096])
    ]


def candidate_inputs(case: Case) -> list[Candidate]:
    """The likeliest first. No two have one name, or one entry."""
    found = [one for file in _start_fields(case) for one in _on_patches(case, file)]
    for file in case.template.sources:
        if file.startswith("constant/") and not re.search("polyMesh|triSurface|geometry", file):
            found += _in_properties(case, file)
    named: dict[str, Candidate] = {}
    for one in {(one.file, one.keys): one for one in sorted(found, key=lambda one: one.rank)}.values():
        name = one.name if one.name.isidentifier() and one.name != "lambda" else f"x_{one.name}"
        name = f"{name}_{len(named) + 1}" if name.lower() in map(str.lower, named) else name
        named[name] = one._replace(name=name, text=one.text.replace("NAME", name))
    return list(named.values())


def region_of(case: Case) -> str:
    """The first region, or nothing for a case of one."""
    listed = re.search(r"(?:fluid|solid)\s*\(\s*(\w+)", case.text("constant/regionProperties"))
    solves_cells = any(keys[0] == "solvers" for keys in _entries(case, "system/fvSolution"))
    is_surface = not solves_cells and any(f"/{SURFACE}/" in name for name in _start_fields(case))
    return listed[1] if listed else SURFACE if is_surface else ""


def candidate_fields(case: Case) -> list[str]:
    """The names of the fields, starting with those that are solved for, and then by how often they matter."""
    region = region_of(case)
    files = [name for name in _start_fields(case) if (f"/{SURFACE}/" in name) == (region == SURFACE)]
    names = dict.fromkeys(PurePosixPath(name).name.removesuffix(".orig") for name in files)
    if not names and "constant/thermophysicalProperties" in case.template.sources:
        names = dict.fromkeys(["T", "p"])  # The solver makes its own initial fields.
    solution = _entries(
        case, str(PurePosixPath("system", region, "faSolution" if region == SURFACE else "fvSolution"))
    )
    solved = " ".join(keys[1] for keys in solution if keys[0] == "solvers" and len(keys) > 2)
    words = set(re.findall(r"[\w.]*\w", solved))
    words |= {"T"} if words & {"h", "e"} else set()
    return sorted(names, key=lambda name: (name not in words, [*_LIKELY_OUTPUTS, name].index(name)))


def function_objects(case: Case) -> list[str]:
    """The names of those in controlDict."""
    found = _entries(case, "system/controlDict")
    return list(dict.fromkeys(keys[1] for keys in found if keys[0] == "functions" and len(keys) > 2))
