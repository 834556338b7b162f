"""From a section of settings to a checked object, with errors that name the key and the nearest valid one."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from itertools import product
from math import prod
from types import NoneType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic import AliasChoices, BaseModel, ValidationError

from harness.errors import BadInput
from problems.model import did_you_mean

MAX_SWEEP = 100_000
_UNION_MEMBER = re.compile(r"(constrained-)?(int|float|str|bool)|.*\[.*")


def _bare(word: object) -> str:
    return re.sub("[ _-]", "", str(word).lower())


def choose(given: object, known: Collection[str], what: str, place: str) -> str:
    """The known word that the user means, whatever its letter case, spaces, hyphens and underscores.

    Args:
        given: What the user wrote.
        known: The valid words.
        what: The kind of word, such as "solver", for the error message.
        place: Where the user wrote it, which starts the error message.

    Raises:
        BadInput: No word matches. The message suggests the nearest, and lists the choices.
    """
    if isinstance(given, str) and given in known:
        return given
    if isinstance(given, str) and (matches := [word for word in known if _bare(word) == _bare(given)]):
        return matches[0]
    if what == "key" and given in ("seeds", "design", "validation"):
        # TOML puts a key in the last section above it, which is easily missed.
        raise BadInput(f"{place}: {given!r} belongs at the top of the file, above the first section")
    shown = [*list(known)[:30], "…"] if len(known) > 30 else known
    choices = f" The choices are {', '.join(shown)}." if known else ""
    raise BadInput(f"{place}: unknown {what} {given!r:.200}.{did_you_mean(str(given)[:200], known)}{choices}")


def table_at(value: object, place: str) -> Mapping[str, Any]:
    """The value, which must be a section of keys and values."""
    if not isinstance(value, Mapping):
        raise BadInput(f"{place}: expected a section of keys and values, not {value!r:.200}")
    return value


def with_known_keys(section: object, known: Collection[str], place: str) -> dict[str, Any]:
    """The section with each key in its `known` spelling. An unknown or repeated key is a `BadInput`."""
    spelled: dict[str, Any] = {}
    for key, value in table_at(section, place).items():
        if (name := choose(key, known, "key", place)) in spelled:
            raise BadInput(f"{place}: {name!r} is given twice")
        spelled[name] = value
    return spelled


def take(section: Mapping[str, Any], key: str) -> tuple[Any, dict[str, Any]]:
    """The value under a key in any letter case, or None; and the rest of the section."""
    found = [given for given in section if given.lower() == key][:1]
    return section[found[0]] if found else None, {k: v for k, v in section.items() if k not in found}


@cache
def field_types(kind: type[BaseModel]) -> dict[str, Any]:
    """The annotation of each key that a pydantic model accepts, under each of its aliases."""
    types: dict[str, Any] = {}
    for name, field in kind.model_fields.items():
        alias = field.validation_alias or name
        for key in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            types[str(key)] = field.annotation
    return types


def _options(annotation: Any) -> list[Any]:
    """The types that an annotation allows, apart from None, with aliases and unions opened."""
    if isinstance(annotation, TypeAliasType):
        return _options(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) is Union:
        return [option for member in get_args(annotation) for option in _options(member)]
    return [] if annotation is NoneType else [annotation]


def _spelled(annotation: Any, value: Any, place: str) -> Any:
    """The value with its keys and keywords spelled as the annotation has them, at every depth."""
    options = _options(annotation)
    if isinstance(value, bool) and set(options) <= {int, float}:
        raise BadInput(f"{place}: expected a number, not {str(value).lower()}")
    for option in options:
        origin, arguments = get_origin(option), get_args(option)
        if isinstance(value, Mapping) and origin is dict:
            return {key: _spelled(arguments[1], item, f"{place}.{key}") for key, item in value.items()}
        if isinstance(value, Mapping) and isinstance(option, type) and issubclass(option, BaseModel):
            types = field_types(option)
            items = with_known_keys(value, types, place).items()
            return {key: _spelled(types[key], item, f"{place}.{key}") for key, item in items}
        if isinstance(value, list) and origin is list:
            return [_spelled(arguments[0], item, place) for item in value]
        if isinstance(value, str) and origin is Literal and len(options) == 1:
            return choose(value, list(map(str, arguments)), "value", place)
    return value


def _explained(errors: ValidationError, place: str) -> str:
    """One sentence on the first key that pydantic refused."""
    # Each member of a union has its own error, under its own name. The deepest is the closest match.
    first = errors.errors()[0]["loc"][:1]
    error = max((one for one in errors.errors() if one["loc"][:1] == first), key=lambda one: len(one["loc"]))
    keys = [str(key) for key in error["loc"] if not _UNION_MEMBER.fullmatch(str(key))]
    if error["type"] == "missing":
        return f"{'.'.join([place, *keys[:-1]])}: the key {keys[-1]!r} is missing"
    if error["type"] == "value_error":
        return f"{'.'.join([place, *keys])}: {error['ctx']['error']}"
    rule = error["msg"].removeprefix("Input ").split(", unable")[0]
    return f"{'.'.join([place, *keys])}: {rule}, not {error['input']!r:.200}"


def build[Checked: BaseModel](kind: type[Checked], section: object, place: str) -> Checked:
    """A section as an instance of a pydantic model, with keys and keywords matched as by `choose`.

    Raises:
        BadInput: A key is unknown or missing, or a value is invalid. The message starts with `place`.
    """
    try:
        return kind.model_validate(_spelled(kind, table_at(section, place), place))
    except ValidationError as errors:
        raise BadInput(_explained(errors, place)) from None


def sweep[Checked: BaseModel](kind: type[Checked], section: object, place: str) -> Iterator[Checked]:
    """One object for each combination of the lists given to keys that take a single value."""
    types = field_types(kind)
    choices = {}
    for key, value in with_known_keys(section, types, place).items():
        takes_list = any(get_origin(option) in (list, tuple) for option in _options(types[key]))
        choices[key] = value if isinstance(value, list) and not takes_list else [value]
        if not choices[key]:
            raise BadInput(f"{place}.{key}: the list is empty")
    if (count := prod(map(len, choices.values()))) > MAX_SWEEP:
        raise BadInput(f"{place}: the sweep has {count:,} combinations, and the limit is {MAX_SWEEP:,}")
    for values in product(*choices.values()):
        yield build(kind, dict(zip(choices, values, strict=True)), place)
