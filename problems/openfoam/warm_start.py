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
    """Write the cell values of the solved fields. Any other field is an input, which must stay the run's."""
    for name in solved:
        if not (start / name).is_file() or not any(
            (solution / file).is_file() for file in (name, f"{name}.gz")
        ):
            continue
        with opened(solution / name) as file:
            kind, values = _KINDS.get(file["FoamFile", "class"]), file["internalField"]
        if kind and np.ndim(values) == (1 if kind == "scalar" else 2):
            rows = [
                repr(row) if kind == "scalar" else f"({' '.join(map(repr, row))})" for row in values.tolist()
            ]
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
