"""What a model is given at a point."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from problems.model import Array

if TYPE_CHECKING:  # Random fields need scipy.stats, which is slow to import.
    from problems.random_field import Fields

type Constant = bool | int | float | str


class Arguments:
    """The map from a point, which is D numbers, to the values that a model gets by name.

    Args:
        names: The model's inputs in their declared order, constants and random fields included.
        constants: The values of those that do not vary.
        fields: The random fields, each of which takes several of a point's numbers.
    """

    def __init__(
        self,
        names: Sequence[str],
        constants: Mapping[str, Constant] | None = None,
        fields: Fields | None = None,
    ) -> None:
        self.names, self.constants = tuple(names), dict(constants or {})
        self.fields = fields if fields and fields.settings else None

    @classmethod
    def of(cls, names: Arguments | Sequence[str]) -> Arguments:
        return names if isinstance(names, Arguments) else cls(names)

    @property
    def are_the_point(self) -> bool:
        """Whether the values are the point's own numbers, one for one."""
        return not (self.constants or self.fields)

    @property
    def not_numbers(self) -> list[str]:
        """The inputs that are words or arrays."""
        words = [name for name, value in self.constants.items() if isinstance(value, str)]
        return [*words, *(self.fields.settings if self.fields else ())]

    def at(self, x: Array) -> dict[str, Any]:
        """The values at a point, or at N × D points as arrays whose first axis is N. They are copies."""
        columns = x.tolist() if x.ndim == 1 else x.T.copy()
        if self.are_the_point:
            return dict(zip(self.names, columns, strict=True))
        values: dict[str, Any] = {}
        start, expansions = 0, self.fields.expansions() if self.fields else {}
        for name in self.names:
            if name in self.constants:
                values[name] = self.constants[name]
            elif field := expansions.get(name):
                stop = start + len(field.modes.shares)
                values[name], start = field(x[..., start:stop]), stop
            else:
                values[name], start = columns[start], start + 1
        return values
