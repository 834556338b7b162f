"""Starting a run from the nominal solution."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from problems.openfoam.foam_files import opened

FOLDER = "warmStart"
_KINDS = {
    "volScalarField": "scalar",
    "volVectorField": "vector",
    "volSymmTensorField": "symmTensor",
    "volTensorField": "tensor",
}


def save_fields(solution: Path, start: Path, solved: Collection[str], target: Path) -> None:
    """Save the `internalField` of each solved variable in the time folder `solution` to `target`.

    Other variables are left out: they may hold uncertain inputs, which each run sets for itself.
    """
    for name in solved:
        written = (solution / name).is_file() or (solution / f"{name}.gz").is_file()
        if not written or not (start / name).is_file():
            continue
        with opened(solution / name) as file:
            kind, values = _KINDS.get(file["FoamFile", "class"]), file["internalField"]
        if kind and np.ndim(values) == (1 if kind == "scalar" else 2):
            cells = values.tolist()
            rows = [repr(cell) if kind == "scalar" else f"({' '.join(map(repr, cell))})" for cell in cells]
            text = "\n".join([f"internalField nonuniform List<{kind}> {len(rows)}", "(", *rows, ");\n"])
            (target / name).write_text(text)


def apply(saved: Path, start: Path) -> None:
    """Override `internalField` at the end of each field's file.

    OpenFOAM expands macros as it reads, so `value $internalField` on a boundary keeps the run's own value.
    """
    (start / FOLDER).mkdir(exist_ok=True)
    for path in saved.iterdir():
        (start / FOLDER / path.name).write_bytes(path.read_bytes())
        with (start / path.name).open("a") as field:
            field.write(f'\n#inputMode merge\n#include "{FOLDER}/{path.name}"\n')
