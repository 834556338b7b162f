"""Writing values as the fields of a case, which ParaView and OpenFOAM's own tools open."""

import re
import shutil
from functools import cached_property
from pathlib import Path

import numpy as np

from problems.model import Array
from problems.openfoam.foam_files import header, opened
from problems.openfoam.solution import Solution, mesh_files

DIMENSIONLESS = "[0 0 0 0 0 0 0]"
_CONSTRAINT = re.compile(r"empty|wedge|symmetry\w*|cyclic\w*|processor\w*|overset|nonConformal\w+")
"""A patch of such a type takes no other condition."""


def _listed(values: Array) -> bytes:
    return b"nonuniform List<scalar> %d(%s)" % (len(values), values.astype("<f8").tobytes())


class FieldWriter:
    """Writes fields beside a copy of a solution, in a case of their own.

    Args:
        solution: The nominal solution of a field, whose mesh they are on.
        patch: The patch that the values are on, or None for values in the cells.
        case: Where to write. Its time folder is 1, since ParaView skips 0.
    """

    def __init__(self, solution: Solution, patch: str | None, case: Path) -> None:
        self._solution, self._patch, region = solution, patch, solution.region
        self.folder, mesh = case / "1" / region, case / "constant" / region / "polyMesh"
        for folder in (self.folder, mesh, case / "system"):
            folder.mkdir(parents=True, exist_ok=True)
        for path in mesh_files(solution.case, region, solution.time).values():
            shutil.copyfile(path, mesh / path.name)
        shutil.copyfile(solution.path, self.folder / solution.path.name)
        control = "startFrom latestTime; endTime 1; deltaT 1; writeControl timeStep; writeInterval 1;"
        (case / "system/controlDict").write_bytes(
            header("dictionary", "controlDict", "ascii") + f"{control}\n".encode()
        )
        schemes = "".join(f"{kind}Schemes {{}}\n" for kind in ("grad", "div", "laplacian"))
        (system := case / "system" / region).mkdir(exist_ok=True)
        for name, text in {"fvSchemes": schemes, "fvSolution": ""}.items():
            (system / name).write_bytes(header("dictionary", name, "ascii") + text.encode())

    @cached_property
    def dimensions(self) -> str:
        """Those of the field itself."""
        with opened(self._solution.path) as file:
            return f"[{' '.join(f'{power:g}' for power in file['dimensions'])}]"

    def write(self, name: str, values: Array, dimensions: str) -> Path:
        """Write a scalar field. What is undefined becomes 0, and a name keeps only its letters and digits."""
        name, values, mesh = (
            re.sub(r"[^\w.]+", "_", name, flags=re.ASCII),
            np.nan_to_num(values),
            self._solution.mesh,
        )
        with (path := self.folder / name).open("wb") as file:
            file.write(header("volScalarField", name, "binary") + f"dimensions {dimensions};\n".encode())
            file.write(
                b"internalField %s;\nboundaryField\n{\n" % (b"uniform 0" if self._patch else _listed(values))
            )
            for patch, entries in mesh.patches:
                kind = str(entries["type"]) if _CONSTRAINT.fullmatch(str(entries["type"])) else "calculated"
                owners = mesh.owners[entries["startFace"] :][: entries["nFaces"]]
                if kind == "empty" or not len(owners) or self._patch not in (None, patch):
                    value = b"uniform 0"
                else:
                    value = _listed(values if self._patch else values[owners])
                file.write(b"%s { type %s; value %s; }\n" % (patch.encode(), kind.encode(), value))
            file.write(b"}\n")
        return path
