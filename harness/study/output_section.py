"""The `derived` and `outputs` of a study's problem: what is computed from a model's inputs and outputs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.errors import BadInput
from harness.study.captions import Captions
from harness.study.settings import build, table_at, take
from problems.arguments import Arguments, as_rows
from problems.expressions import Expression, in_order, parsed
from problems.external.positions import Positions, spelt_out
from problems.model import ModelError, Settings, did_you_mean
from solvers.arrays import Array
from solvers.fields.common_axis import Along

OUTPUT_KEYS = ("derived", "outputs")


class _Derived(Settings):
    expression: str


class _Curve(Settings):
    along: str | None = None
    at: Positions | list[float] | None = None


def _check_words(name: str, expression: Expression, arguments: Arguments, place: str) -> None:
    for names, words in expression.comparisons:
        for one in (one for one in names if one in arguments.words):
            known = list(map(str, arguments.words[one]))
            for word in (word for word in words if word not in known):
                raise BadInput(f"{place}.{name}: {one} is never {word!r}.{did_you_mean(word, known)}")


def read_derived(
    section: object, arguments: Arguments, captions: Captions, place: str
) -> dict[str, Expression]:
    """The expressions of `derived`, each after those that it uses."""
    expressions, place = {}, f"{place}, derived"
    for name, given in table_at(section or {}, place).items():
        where = f"{place}.{name}"
        if name in arguments.inputs or not name.isidentifier():
            raise BadInput(f"{where}: it needs a name of letters, digits and underscores that no input has")
        if isinstance(given, Mapping):
            given = build(_Derived, captions.taken("output", name, given, where), where).expression
        try:
            expressions[name] = parsed(str(given))
        except ValueError as error:
            raise BadInput(f"{where}: {error}") from None
        _check_words(name, expressions[name], arguments, place)
    try:
        return in_order(expressions)
    except ModelError as error:
        raise BadInput(f"{place.removesuffix(', derived')}, {error}") from None


def with_derived_inputs(arguments: Arguments, expressions: Mapping[str, Expression]) -> Arguments:
    """The arguments with those expressions that use no output."""
    derived: dict[str, Expression] = {}
    for name, one in expressions.items():
        derived |= {} if one.unknown({*arguments.inputs, *derived}) else {name: one}
    arguments = replace(arguments, derived=derived)
    for_outputs = [used for name, one in expressions.items() if name not in derived for used in one.names]
    return replace(arguments, optional=frozenset(arguments.behind(for_outputs)))


def read_axes(section: object, captions: Captions, place: str) -> dict[str, Along]:
    """The curves of `outputs` that go on a common axis. Labels and units go to `captions`."""
    axes: dict[str, Along] = {}
    for name, given in table_at(section or {}, f"{place}, outputs").items():
        where = f"{place}, outputs.{name}"
        curve = build(_Curve, captions.taken("output", name, table_at(given, where), where), where)
        if curve.at is not None and not curve.along:
            raise BadInput(f'{where}: at needs the output that holds the positions, as in along = "time"')
        try:
            at = None if curve.at is None else tuple(spelt_out(curve.at).tolist())
        except ValueError as error:
            raise BadInput(f"{where}: {error}") from None
        axes |= {name: Along(curve.along, at)} if curve.along else {}
    return axes


def without_captions(model: Mapping[str, Any], captions: Captions, place: str) -> dict[str, Any]:
    """A `model` section whose outputs have given their labels and units to `captions`."""
    outputs, rest = take(model, "outputs")
    if not isinstance(outputs, Mapping):
        return dict(model)
    return rest | {
        "outputs": {
            name: captions.taken("output", name, one, f"{place}.outputs.{name}")
            if isinstance(one, Mapping)
            else one
            for name, one in outputs.items()
        }
    }


@dataclass(frozen=True)
class FurtherOutputs:
    """What is made of stored runs for a fit, and so costs no runs.

    Attributes:
        arguments: The inputs at a point.
        expressions: All that the derived outputs need, each after those that it uses.
        derived: Those of them that are outputs.
        axes: The curves that go on a common axis.
    """

    arguments: Arguments = field(default_factory=lambda: Arguments(()))
    expressions: Mapping[str, Expression] = field(default_factory=dict)
    derived: tuple[str, ...] = ()
    axes: Mapping[str, Along] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        arguments: Arguments,
        expressions: Mapping[str, Expression],
        given: Collection[str],
        axes: Mapping[str, Along],
    ) -> FurtherOutputs:
        """An expression is an output if it uses one, or if nothing uses it. The model gets those `given`."""
        used = {*given, *(name for one in expressions.values() for name in one.names)}
        derived = tuple(name for name in expressions if name not in arguments.derived or name not in used)
        needed = replace(arguments, derived=expressions).only_for(derived).derived
        return cls(replace(arguments, derived={}), needed, derived, axes)

    def describe(self) -> dict[str, Any]:
        """As data for a fit's key. It is empty if there is nothing."""
        parts = {
            "expressions": {name: one.text for name, one in self.expressions.items()},
            "derived": list(self.derived),
            "axes": {name: [one.output, one.at and list(one.at)] for name, one in self.axes.items()},
        }
        return {name: part for name, part in parts.items() if part}

    def needed_outputs(self) -> dict[str, str]:
        """The model's own outputs that these use, each with the key that names it."""
        known = {*self.arguments.inputs, *self.expressions}
        found = {
            used: f"derived.{name}" for name, one in self.expressions.items() for used in one.unknown(known)
        }
        for name, along in self.axes.items():
            found |= {one: f"outputs.{name}" for one in (name, along.output) if one not in self.derived}
        return found

    def lacking(self, outputs: Collection[str]) -> str | None:
        """What is wrong, if a model with these outputs cannot serve."""
        for name in (name for name in self.derived if name in outputs):
            return f"derived.{name}: the model has an output of that name"
        for name, key in self.needed_outputs().items():
            if name not in outputs:
                hint = did_you_mean(name, [*outputs, *self.arguments.inputs, *self.expressions])
                return (
                    f"{key}: {name} is neither an input nor an output.{hint} The outputs are "
                    f"{', '.join(outputs)}"
                )
        return None

    def values(self, x: Array, outputs: Mapping[str, Array]) -> dict[str, Array]:
        """The derived outputs of N runs at physical points, with NaN where the arithmetic fails.

        Raises:
            ValueError: If an expression does not suit these outputs.
        """
        if not self.derived:
            return {}
        known = as_rows({**outputs, **self.arguments.inputs_at(x)})
        for name, expression in self.expressions.items():
            known[name] = expression(known)
        found = {}
        for name in self.derived:
            if np.asarray(known[name]).dtype.kind not in "biuf":
                raise ValueError(
                    f"derived.{name} is a word that nothing uses, and an output must be a number"
                )
            y = np.zeros((len(x), 1)) + known[name]
            # A comparison with a missing value is false, and must not pass for a result.
            for used in replace(self.arguments, derived=self.expressions).behind([name]) & outputs.keys():
                y[~np.isfinite(outputs[used]).reshape(len(x), -1).any(axis=1)] = np.nan
            y[~np.isfinite(y)] = np.nan
            found[name] = y if y.shape[1] > 1 else y[:, 0]
        return found
