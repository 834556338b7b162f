"""From a table of settings to a checked object, with errors that name the key and the nearest valid one."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from itertools import product
from math import prod
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AliasChoices, BaseModel, ValidationError

from harness.errors import BadInput
from problems.model import did_you_mean

MAX_SWEEP = 100_000
_UNION_MEMBER = re.compile(r"(constrained-)?(int|float|str|bool)|.*\[.*")


def _unknown(what: str, given: object, known: Collection[str], place: str) -> BadInput:
    if what == "key" and given in ("seeds", "design", "validation"):
        # TOML gives a key to the last table above it, which is easily missed.
        return BadInput(f"{place}: {given!r} belongs at the top of the file, above the first table")
    hint = did_you_mean(str(given)[:200], known)
    listed = f" The choices are {', '.join(list(known)[:30])}{', …' * (len(known) > 30)}." if known else ""
    return BadInput(f"{place}: unknown {what} {given!r:.200}.{hint}{listed}")


def choose(given: object, known: Collection[str], what: str, place: str) -> str:
    """The known word that `given` is, whatever its letter case, spaces and hyphens."""

    def bare(word: object) -> str:
        return "".join(letter for letter in str(word).lower() if letter not in " -_")

    if isinstance(given, str):
        for word in [given] if given in known else [word for word in known if bare(word) == bare(given)]:
            return word
    raise _unknown(what, given, known, place)


def table_at(value: object, place: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise BadInput(f"{place}: expected a table of keys and values, not {value!r:.200}")
    return value


def with_known_keys(table: object, known: Collection[str], place: str) -> dict[str, Any]:
    spelled: dict[str, Any] = {}
    for key, value in table_at(table, place).items():
        if (name := choose(key, known, "key", place)) in spelled:
            raise BadInput(f"{place}: {name!r} is given twice")
        spelled[name] = value
    return spelled


def take(table: Mapping[str, Any], key: str) -> tuple[Any, dict[str, Any]]:
    """The value under a key in any letter case, or None; and the rest of the table."""
    found = [given for given in table if given.lower() == key][:1]
    return table[found[0]] if found else None, {k: v for k, v in table.items() if k not in found}


@cache
def field_types(kind: type[BaseModel]) -> dict[str, Any]:
    types: dict[str, Any] = {}
    for name, field in kind.model_fields.items():
        alias = field.validation_alias or name
        types |= dict.fromkeys(
            map(str, alias.choices if isinstance(alias, AliasChoices) else [alias]), field.annotation
        )
    return types


def _options(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _options(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for option in get_args(annotation):
            yield from _options(option)
    elif annotation is not NoneType:
        yield annotation


def _spelled(annotation: Any, value: Any, place: str) -> Any:
    """The value with keys and keywords in their own spelling, all the way down."""
    options = list(_options(annotation))
    if isinstance(value, bool) and set(options) <= {int, float}:
        raise BadInput(f"{place}: expected a number, not {str(value).lower()}")
    for option in options:
        origin, arguments = get_origin(option), get_args(option)
        if isinstance(value, Mapping) and origin is dict:
            return {key: _spelled(arguments[1], item, f"{place}.{key}") for key, item in value.items()}
        if (
            isinstance(value, Mapping)
            and origin is None
            and isinstance(option, type)
            and issubclass(option, BaseModel)
        ):
            types = field_types(option)
            items = with_known_keys(value, types, place).items()
            return {key: _spelled(types[key], item, f"{place}.{key}") for key, item in items}
        if isinstance(value, list) and origin is list:
            return [_spelled(arguments[0], item, place) for item in value]
        if isinstance(value, str) and origin is Literal and len(options) == 1:
            return choose(value, list(map(str, arguments)), "value", place)
    return value


def build[Checked: BaseModel](kind: type[Checked], table: object, place: str) -> Checked:
    try:
        return kind.model_validate(_spelled(kind, table_at(table, place), place))
    except ValidationError as errors:
        # Each member of a union has its own error, under its own name. The deepest came nearest.
        first = errors.errors()[0]["loc"][:1]
        error = max(
            (one for one in errors.errors() if one["loc"][:1] == first), key=lambda one: len(one["loc"])
        )
        keys = [str(key) for key in error["loc"] if not _UNION_MEMBER.fullmatch(str(key))]
        if error["type"] == "missing":
            raise BadInput(f"{'.'.join([place, *keys[:-1]])}: the key {keys[-1]!r} is missing") from None
        if error["type"] == "value_error":
            cause = str(error["ctx"]["error"])
        else:
            cause = f"{error['msg'].removeprefix('Input ').split(', unable')[0]}, not {error['input']!r:.200}"
        raise BadInput(f"{'.'.join([place, *keys])}: {cause}") from None


def sweep[Checked: BaseModel](kind: type[Checked], table: Mapping[str, Any], place: str) -> Iterator[Checked]:
    """One object for each combination of the lists given to keys that take a single value."""
    types = field_types(kind)
    choices = {}
    for key, value in with_known_keys(table, types, place).items():
        takes_list = any(get_origin(option) in (list, tuple) for option in _options(types[key]))
        choices[key] = value if isinstance(value, list) and not takes_list else [value]
        if not choices[key]:
            raise BadInput(f"{place}.{key}: the list is empty")
    if (count := prod(map(len, choices.values()))) > MAX_SWEEP:
        raise BadInput(f"{place}: the sweep has {count:,} combinations, and the limit is {MAX_SWEEP:,}")
    for values in product(*choices.values()):
        yield build(kind, dict(zip(choices, values, strict=True)), place)
