"""Outputs from the tables that function objects write under postProcessing."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import PositiveInt, model_validator

from problems.external.numbers import Unreadable, to_number
from problems.external.outputs import Reading, read_text
from problems.external.tables import NoSuchColumn, column_cells
from problems.model import did_you_mean
from problems.openfoam.case import time_folders


class FunctionOutput(Reading):
    """A column of a function object, or a sum of several, each with its own `scale`."""

    function: str | None = None
    column: PositiveInt | str | None = None
    file: str | None = None
    sum: list["FunctionOutput"] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sum and self.model_fields_set - {"sum", "scale"}:
            raise ValueError("beside sum there can only be scale. Give the other keys to each of its terms")
        if not self.sum and not (self.function and self.column):
            raise ValueError(
                'an output needs function and column, as in { function = "forces", column = "Cl" }'
            )
        return self

    def functions(self) -> Iterator[str]:
        for term in self.sum or []:
            yield from term.functions()
        if self.function:
            yield self.function

    def read(self, case: Path, last_iteration: float | None) -> float:
        """With `last_iteration`, a table that ends earlier is refused: it holds an unconverged value."""
        if self.sum:
            return self.scale * math.fsum(term.read(case, last_iteration) for term in self.sum)
        path, text, cells = self._column(case)
        if last_iteration and self.take == "last" and re.search(r"^#\s*Time\b", text, re.MULTILINE):
            written = to_number(column_cells(text, 1)[-1])
            if not math.isclose(written, last_iteration):
                raise Unreadable(
                    f"{self.function} did not write the last iteration. Give it writeControl writeTime, or "
                    f"writeInterval 1\n{path.name} ends at {written:g}, and the solve at {last_iteration:g}"
                )
        return self.number(cells)

    def _files(self, case: Path) -> list[Path]:
        root = case / "postProcessing"
        if not (times := time_folders(root / str(self.function))):
            known = [path.name for path in root.glob("*")]
            raise Unreadable(
                f"the function object {self.function} wrote nothing.{did_you_mean(str(self.function), known)}"
                f"\nOpenFOAM only warns of mistakes. Those that wrote: {', '.join(known) or 'none'}"
            )
        # A second solve writes coefficient_0.dat beside the first one's coefficient.dat.
        newest = {}
        for path in sorted(times[-1].iterdir(), key=lambda path: (path.stat().st_mtime_ns, path.name)):
            if path.is_file():
                newest[path.stem.removesuffix(f"_{times[-1].name}") + path.suffix] = path
        chosen = [path for name, path in newest.items() if self.file in (None, name)]
        if not chosen:
            raise Unreadable(f"{self.function} wrote no {self.file or 'file'}. It wrote: {', '.join(newest)}")
        return chosen

    def _column(self, case: Path) -> tuple[Path, str, list[str]]:
        found, missing = [], []
        for path in self._files(case):
            text = read_text(path)
            try:
                found.append((path, text, column_cells(text, self.column or 1)))
            except NoSuchColumn as error:
                missing.append(f"{self.function}/{path.name}: {error}")
        if not found:
            raise Unreadable("\n".join(missing))
        if len(found) > 1:
            names = sorted(path.name for path, *_ in found)
            raise Unreadable(f'{" and ".join(names)} have that column. Choose one, as in file = "{names[0]}"')
        return found[0]
