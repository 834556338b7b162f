"""The inputs of `pce fit` and `pce sample`: a file of inputs alone, or a study with one problem."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.errors import BadInput
from harness.study.input_section import INPUT_KEYS, read_inputs, space_of
from harness.study.output_section import (
    OUTPUT_KEYS,
    FurtherOutputs,
    read_axes,
    read_derived,
    with_derived_inputs,
    without_captions,
)
from harness.study.plan import ProblemEntry
from harness.study.problem_section import read_problem
from harness.study.settings import table_at, take, with_known_keys
from harness.study.toml_file import read_toml
from problems.tables import Table
from problems.tables.names import is_pattern, loose, without_unit
from solvers.inputs.space import MAX_DIMENSION, InputSpace

_KEYS = (*INPUT_KEYS, *OUTPUT_KEYS)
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
            return cls(path, text, with_known_keys(data, _KEYS, str(path)), {})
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

    @property
    def uncertain(self) -> list[str]:
        """The names of the inputs that are no constants, with ranges spelt out."""
        section = take(self.problem, "inputs")[0] or {}
        own = (
            key
            for key in self.keys
            if isinstance(section[key], Mapping) and take(section[key], "value")[0] is None
        )
        return [name for key in own for name in numbered(key)]

    def declared(
        self, table: Table | None = None, outputs: Sequence[str] = ()
    ) -> tuple[ProblemEntry, InputSpace, FurtherOutputs]:
        """The problem, its inputs and its derived outputs. Patterns match all columns but `outputs`."""
        folder, place = self.path.resolve().parent, str(self.path)
        if self._needs_model():
            found = list(read_problem(self.problem, folder, place))
            if len(found) > 1:
                raise BadInput(f"{place} sweeps over {len(found)} problems, and one is needed")
            return found[0][0], found[0][1].space, found[0][1].further_outputs
        parts = with_known_keys(self.problem, ("name", "label", "model", "reference", *_KEYS), place)
        parts["inputs"] = _expanded(parts.get("inputs", {}), table, outputs, f"{place}, inputs")
        declared = read_inputs(parts, folder, place)
        if not declared.inputs:
            example = 'inputs.width = { distribution = "normal", mean = 1, std = 0.1 }'
            raise BadInput(f"{place} has no inputs. Give each a line such as {example}")
        if declared.sweeps:
            raise BadInput(
                f"{place}, inputs.{min(declared.sweeps)}: a table is of one problem, so give one value"
            )
        captions, model = declared.captions, parts.get("model")
        if isinstance(model, Mapping):
            without_captions(model, captions, f"{place}, model")
        expressions = read_derived(parts.get("derived"), declared.arguments, captions, place)
        read_axes(parts.get("outputs"), captions, place)
        arguments = with_derived_inputs(declared.arguments, expressions)
        # Those of inputs alone are for the model, if there is one.
        further = FurtherOutputs.of(arguments, expressions, arguments.derived if model else (), {})
        inputs = {name: one.describe() for name, one in declared.inputs.items()}
        entry = ProblemEntry(
            self.path.stem, {}, inputs, {}, {}, declared.correlation, dict(arguments.constants)
        )
        entry = replace(
            entry, further_outputs=further.describe(), groups=declared.groups, captions=dict(captions)
        )
        try:
            return entry, space_of(entry), further
        except ValueError as error:
            raise BadInput(f"{place}: {error}") from None
