"""The inputs of `pce fit` and `pce sample`: a file of inputs alone, or a study with one problem."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import BadInput
from harness.study.input_section import INPUT_KEYS, read_inputs, space_of
from harness.study.plan import ProblemEntry
from harness.study.problem_section import read_problem
from harness.study.settings import table_at, take, with_known_keys
from harness.study.toml_file import read_toml
from problems.tables import Table
from problems.tables.names import is_pattern, loose, without_unit
from solvers.inputs.space import MAX_DIMENSION, InputSpace

_RANGE = re.compile(r"(.*)\{(\d{1,9})\.\.(\d{1,9})\}(.*)")


def numbered(key: str) -> list[str]:
    """The names that a key stands for: x{08..10} gives x08, x09 and x10."""
    if not (match := _RANGE.fullmatch(key)):
        return [key]
    before, first, last, after = match.groups()
    numbers = range(int(first), int(last) + 1)
    if not 0 < len(numbers) <= MAX_DIMENSION:
        raise BadInput(f"{key!r} must count upwards, over at most {MAX_DIMENSION:,} inputs")
    return [f"{before}{number:0{len(first)}}{after}" for number in numbers]


def _counting_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part.casefold() for part in re.split(r"(\d+)", name)]


def _expanded(
    inputs: Mapping[str, Any], table: Table | None, outputs: Sequence[str], place: str
) -> dict[str, Any]:
    """The inputs with patterns and ranges spelt out. An input that is named in full overrides them."""
    own = [key for key in inputs if not is_pattern(key) and numbered(key) == [key]]
    taken, owners = {loose(without_unit(name)) for name in [*own, *outputs]}, dict[str, str]()
    for key in inputs:
        if key in own:
            owners[key] = key
            continue
        names = numbered(key)
        if is_pattern(key):
            if table is None:
                raise BadInput(
                    f'{place}: {key!r} needs a table to match. Number the inputs, as in "x{{1..50}}"'
                )
            # Not in the table's order, which must not change the result.
            if not (names := sorted(map(without_unit, table.matching(key)), key=_counting_order)):
                raise BadInput(f"{place}: {key!r} matches no column. {table.listing}")
        for name in names:
            if loose(name) not in taken and owners.setdefault(name, key) != key:
                raise BadInput(f"{place}: both {owners[name]!r} and {key!r} match {name}")
    return {name: inputs[key] for name, key in owners.items()}


@dataclass(frozen=True)
class InputsFile:
    """A TOML file that declares inputs. `problem` is the section that holds them."""

    path: Path
    text: str
    problem: Mapping[str, Any]
    study: Mapping[str, Any]
    """The study's other keys. Empty for a file of inputs alone."""

    @classmethod
    def read(cls, path: Path) -> InputsFile:
        text, data = read_toml(path)
        problems, study = take(data, "problem")
        if problems is None:
            return cls(path, text, with_known_keys(data, INPUT_KEYS, str(path)), {})
        problems = problems if isinstance(problems, list) else [problems]
        if len(problems) != 1:
            raise BadInput(f"{path} has {len(problems)} problems, and one is needed")
        return cls(path, text, table_at(problems[0], f"{path}, [[problem]]"), study)

    @property
    def keys(self) -> list[str]:
        return list(table_at(take(self.problem, "inputs")[0] or {}, f"{self.path}, inputs"))

    def _needs_model(self) -> bool:
        """Whether the inputs come from the model. If not, it is not loaded: it may be on another machine."""
        model, _ = take(self.problem, "model")
        morphs = isinstance(model, Mapping) and take(model, "morph")[0]
        return bool(morphs or (not self.keys and take(self.problem, "name")[0]))

    def declared(
        self, table: Table | None = None, outputs: Sequence[str] = ()
    ) -> tuple[ProblemEntry, InputSpace]:
        """The problem and its inputs. Patterns match the columns of `table`, apart from `outputs`."""
        folder, place = self.path.resolve().parent, str(self.path)
        if self._needs_model():
            found = list(read_problem(self.problem, folder, place))
            if len(found) > 1:
                raise BadInput(f"{place} sweeps over {len(found)} problems, and one is needed")
            return found[0][0], found[0][1].space
        if not self.keys:
            example = 'inputs.width = { distribution = "normal", mean = 1, std = 0.1 }'
            raise BadInput(f"{place} has no inputs. Give each a line such as {example}")
        known = ("name", "label", "model", "reference", *INPUT_KEYS)
        parts = with_known_keys(self.problem, known, place)
        parts["inputs"] = _expanded(parts["inputs"], table, outputs, f"{place}, inputs")
        declared = read_inputs(parts, folder, place)
        inputs = {name: one.describe() for name, one in declared.inputs.items()}
        entry = ProblemEntry(self.path.stem, {}, inputs, {}, {}, declared.correlation)
        try:
            return entry, space_of(entry)
        except ValueError as error:
            raise BadInput(f"{place}: {error}") from None
