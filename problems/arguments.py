"""What a model is given at a point."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.expressions import Expression
from problems.model import Array, RunFailed

if TYPE_CHECKING:  # Random fields need scipy.stats, which is slow to import.
    from problems.random_field import Fields

type Constant = bool | int | float | str


@dataclass(frozen=True)
class Arguments:
    """The map from a point, which is D numbers, to the values that a model gets by name.

    Attributes:
        inputs: The names in their declared order, those of constants and random fields included.
        constants: The values of those that do not vary.
        fields: The random fields, each of which takes several of a point's numbers.
        words: For an input of words, the word that each of the numbers 0, 1, … stands for.
        whole: The inputs that are whole numbers.
        derived: Expressions of all these, each after those that it uses.
        optional: The inputs that the model need not use, because a derived output does.
    """

    inputs: Sequence[str]
    constants: Mapping[str, Constant] = field(default_factory=dict)
    fields: Fields | None = None
    words: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    whole: Collection[str] = ()
    derived: Mapping[str, Expression] = field(default_factory=dict)
    optional: Collection[str] = ()

    @classmethod
    def of(cls, names: Arguments | Sequence[str]) -> Arguments:
        return names if isinstance(names, Arguments) else cls(names)

    @property
    def names(self) -> tuple[str, ...]:
        return *self.inputs, *self.derived

    @property
    def field_names(self) -> list[str]:
        return list(self.fields.settings) if self.fields else []

    @property
    def are_the_point(self) -> bool:
        """Whether the inputs are the point's own numbers, one for one."""
        return not (self.constants or self.field_names)

    @property
    def not_numbers(self) -> list[str]:
        """The inputs that are words or arrays."""
        words = [name for name, value in self.constants.items() if isinstance(value, str)]
        return [*words, *self.words, *self.field_names]

    def behind(self, names: Collection[str]) -> set[str]:
        """These names, and all that their values are derived from."""
        found = set(names)
        for name, expression in reversed(list(self.derived.items())):
            found |= set(expression.names) if name in found else set()
        return found

    def only_for(self, names: Collection[str]) -> Arguments:
        """Without the derived values that these names do not need."""
        needed = self.behind(names)
        return replace(self, derived={name: one for name, one in self.derived.items() if name in needed})

    def fingerprint(self) -> dict[str, str]:
        derived = {f"derived.{name}": one.text for name, one in self.derived.items()}
        return derived | (self.fields.fingerprint if self.fields else {})

    def _decoded(self, name: str, value: Any) -> Any:
        if name not in self.words and name not in self.whole:
            return value
        whole = np.rint(value).astype(int) if np.ndim(value) else round(value)
        if name in self.whole:
            return whole
        return np.array(self.words[name])[whole] if np.ndim(value) else self.words[name][whole]

    def inputs_at(self, x: Array, expanded: bool = True) -> dict[str, Any]:
        """The inputs at a point, or at N × D points as arrays whose first axis is N. They are copies.

        Args:
            expanded: Whether a random field has its values, or else its coefficients.
        """
        columns = x.tolist() if x.ndim == 1 else x.T.copy()
        if self.are_the_point and not (self.words or self.whole):
            return dict(zip(self.inputs, columns, strict=True))
        values: dict[str, Any] = {}
        start, expansions = 0, self.fields.expansions() if self.fields else {}
        for name in self.inputs:
            if name in self.constants:
                values[name] = self.constants[name]
            elif random_field := expansions.get(name):
                stop = start + len(random_field.modes.shares)
                values[name], start = (
                    random_field(x[..., start:stop]) if expanded else columns[start:stop],
                    stop,
                )
            else:
                values[name], start = self._decoded(name, columns[start]), start + 1
        return values

    def at(self, x: Array) -> dict[str, Any]:
        """As `inputs_at`, with the derived values. Raises `RunFailed` if one is not finite."""
        values = self.inputs_at(x)
        if not self.derived:
            return values
        # Of many points, each value is a row, so that numbers and fields combine.
        known = values if x.ndim == 1 else as_rows(values)
        for name, expression in self.derived.items():
            found = known[name] = expression(known)
            if np.asarray(found).dtype.kind == "f" and not np.isfinite(found).all():
                raise RunFailed(f"derived.{name} = {expression.text} is not finite")
            values[name] = found[:, 0] if np.shape(found)[1:] == (1,) else found
        return values


def as_rows(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The values of N runs, with N numbers made N × 1 like a field of one component."""
    return {name: one[:, None] if np.ndim(one) == 1 else one for name, one in columns.items()}
