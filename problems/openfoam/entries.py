"""Setting the entries of a case's dictionaries from the study file.

Only the extent of each value is found here, and the rest of the file stays byte for byte. A full parser
would refuse placeholders, and foamlib's takes most of a minute on a blockMeshDict with spline edges.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from problems.external.placeholders import BRACES, used_inputs
from problems.external.template import Template
from problems.model import ModelError, did_you_mean

type Scope = dict[str, Scope | slice]
"""A dictionary's entries by keyword: a sub-dictionary, or where the value lies in the file."""

_COMPONENTS = {b"scalar": 1, b"vector": 3, b"symmTensor": 6, b"tensor": 9}
_TOKEN = re.compile(
    rb"(?P<comment>//[^\n]*|/\*.*?\*/)"
    rb"|List<(?P<kind>%s)>\s*(?P<length>\d+)\s*\("
    rb'|#\{.*?#\}|"(?:\\.|[^"\\])*"|%s|\$\{[^}]*\}|[{};]|(?:[^\s{};"/]|/(?![/*]))+'
    % (b"|".join(_COMPONENTS), BRACES.pattern),
    re.DOTALL,
)
_LINE_DIRECTIVE = re.compile(rb"#(?!default|overwrite|merge|warn|error)")
_UNIT_OR_UNIFORM = re.compile(rb"uniform\s+|(?:\w+\s+)?\[[^\]]*\]\s*")
_BARE_VALUE = re.compile(rb"[-+.\d(]|\{\{")


def _tokens(text: bytes) -> Iterator[re.Match[bytes]]:
    """The tokens of a dictionary file, skipping comments and binary data."""
    binary, position = re.search(rb"\bformat\s+binary\s*;", text[:4096]), 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        if binary and token["kind"]:
            position += 8 * _COMPONENTS[token["kind"]] * int(token["length"])
        if not token["comment"]:
            yield token


def _scope(text: bytes, tokens: Iterator[re.Match[bytes]]) -> Scope:
    """The entries up to the brace that closes this dictionary. Of two with one keyword, the last counts."""
    scope: Scope = {}
    skip_to = 0
    for keyword in tokens:
        if keyword[0] == b"}":
            break
        if _LINE_DIRECTIVE.match(keyword[0]):
            skip_to = text.find(b"\n", keyword.end())
        if keyword.start() < skip_to or keyword[0] == b";" or keyword[0].startswith(b"#"):
            continue
        name, first = keyword[0].decode(errors="replace"), next(tokens, None)
        if first and first[0] == b"{":
            earlier = scope.get(name)
            scope[name] = (earlier if isinstance(earlier, dict) else {}) | _scope(text, tokens)
        elif first and first[0] != b";":
            scope[name] = slice(first.start(), _end_of_value(first, tokens))
    return scope


def _end_of_value(first: re.Match[bytes], tokens: Iterator[re.Match[bytes]]) -> int:
    depth, end = 0, first.end()
    for token in tokens:
        if token[0] == b";" and not depth:
            break
        depth += (token[0] == b"{") - (token[0] == b"}")
        end = token.end()
    return end


def _find(scope: Scope | slice, keys: tuple[str, ...], place: str) -> slice:
    """Where the value at a path of keys lies. A missing entry is an error: OpenFOAM would ignore a typo."""
    if not keys:
        if isinstance(scope, dict):
            raise ModelError(f"{place}: that is a dictionary. Name one of its entries: {', '.join(scope)}")
        return scope
    key, entries = keys[0], scope if isinstance(scope, dict) else {}
    for spelling in (key, f'"{key}"'):
        if spelling in entries:
            return _find(entries[spelling], keys[1:], place)
    # A keyword may hold a dot, as alpha.water does.
    cuts = [mark.start() for mark in re.finditer("[./]", key)]
    for cut in [cut for cut in cuts if key[:cut] in entries] or cuts[:1]:
        return _find(scope, (key[:cut], key[cut + 1 :], *keys[1:]), place)
    listed = f" The entries there are {', '.join(list(entries)[:30])}" if entries else ""
    raise ModelError(f"{place}: the file has no entry {key!r}.{did_you_mean(key, entries)}{listed}")


def _as_text(value: object) -> str:
    """A TOML value in OpenFOAM's syntax."""
    if isinstance(value, list):
        return f"({' '.join(map(_as_text, value))})"
    return str(value).lower() if isinstance(value, bool) else str(value).strip().removesuffix(";")


def _leaves(section: Mapping[str, Any], *parents: str) -> Iterator[tuple[tuple[str, ...], bytes]]:
    """Each value of a nested section as text, with its path of keys."""
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, *parents, key)
        else:
            yield (*parents, key), _as_text(value).encode()


def with_entries(text: bytes, section: Mapping[str, Any], inputs: Collection[str], place: str) -> bytes:
    """A dictionary file with the values of `section` set in place, so that macros which use them follow.

    A bare number or vector keeps the `uniform` or the dimensions of the value that it replaces.
    """
    for keys, value in _leaves(section):
        where = ".".join([place, *keys])
        used_inputs(value, inputs, where)
        extent = _find(_scope(text, _tokens(text)), keys, where)
        kept = _UNIT_OR_UNIFORM.match(text[extent]) if _BARE_VALUE.match(value) else None
        text = text[: extent.start] + (kept[0] if kept else b"") + value + text[extent.stop :]
    return text


def set_entries(template: Template, name: str, section: Mapping[str, Any], inputs: Collection[str]) -> None:
    """Apply the section `model.entries."NAME"` to the template's file of that name."""
    if name not in template.sources:
        raise ModelError(
            f"model.entries: the case has no file {name!r}.{did_you_mean(name, template.sources)}"
        )
    text = template.sources[name].read_bytes()
    template.edited[name] = with_entries(text, section, inputs, f'model.entries."{name}"')
