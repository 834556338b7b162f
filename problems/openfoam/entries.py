"""Setting the entries of a case's dictionaries from the study file.

Only the extent of each value is found here, and the rest of the file stays byte for byte. A full parser
would refuse placeholders, and foamlib's takes most of a minute on a blockMeshDict with spline edges.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from problems.external.placeholders import BRACES, used_inputs
from problems.external.template import Template
from problems.model import ModelError, did_you_mean

type Keys = tuple[str, ...]
"""The path of keywords to an entry."""

_COMPONENTS = {b"scalar": 1, b"vector": 3, b"symmTensor": 6, b"tensor": 9}
_TOKEN = re.compile(
    rb"(?P<comment>//[^\n]*|/\*.*?\*/)"
    rb"|List<(?P<kind>%s)>\s*(?P<length>\d+)\s*\("
    rb'|#\{.*?#\}|"(?:\\.|[^"\\])*"|\$\{\{.*?\}\}|%s|\$\{[^}]*\}|[{};]|(?:[^\s{};"/]|/(?![/*]))+'
    % (b"|".join(_COMPONENTS), BRACES.pattern),
    re.DOTALL,
)
_QUOTED = re.compile(rb'\s*"[^"]*"')
_LINE_DIRECTIVE = re.compile(rb"#(?!default|overwrite|merge|warn|error)")
_UNIT_OR_UNIFORM = re.compile(rb"uniform\s+|(?:[A-Za-z_][\w.]*\s+)?\[[^\]]*\]\s*")
_UNIT_AFTER = re.compile(rb"(?<=[\d.)])\s*\[[^\]]*\]$")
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


@dataclass
class _Scope:
    """A dictionary: its entries by keyword, and where its closing brace is.

    An entry is a dictionary, or where its value lies: in several places if it is in the branches of an #if.
    """

    entries: dict[str, _Scope | list[slice]] = field(default_factory=dict)
    end: int = 0

    def read(self, text: bytes, tokens: Iterator[re.Match[bytes]], branches: int = 0) -> _Scope:
        """Add the entries up to the closing brace. Of two with one keyword, the last counts."""
        skip_to, self.end = 0, len(text)
        for keyword in tokens:
            if keyword.start() < skip_to:
                continue
            if keyword[0] == b"}":
                self.end = keyword.start()
                break
            if _LINE_DIRECTIVE.match(keyword[0]):
                skip_to = text.find(b"\n", keyword.end())
                # An #include may be followed by the end of a dictionary that is written on one line.
                if b"include" in keyword[0] and (file := _QUOTED.match(text, keyword.end())):
                    skip_to = file.end()
                branches += keyword[0].startswith(b"#if") - (keyword[0] == b"#endif")
            if keyword[0] == b";" or keyword[0].startswith(b"#"):
                continue
            name, first = keyword[0].decode(errors="replace"), next(tokens, None)
            earlier = self.entries.get(name)
            if first and first[0] == b"{":
                inner = earlier if isinstance(earlier, _Scope) else _Scope()
                self.entries[name] = inner.read(text, tokens, branches)
            elif first and first[0] != b";":
                others = earlier if branches and isinstance(earlier, list) else []
                self.entries[name] = [*others, slice(first.start(), _end_of_value(first, tokens))]
        return self

    def leaves(self, *parents: str) -> Iterator[tuple[Keys, slice]]:
        for key, entry in self.entries.items():
            yield from (
                entry.leaves(*parents, key) if isinstance(entry, _Scope) else [((*parents, key), entry[-1])]
            )


def _end_of_value(first: re.Match[bytes], tokens: Iterator[re.Match[bytes]]) -> int:
    depth, end = 0, first.end()
    for token in tokens:
        if token[0] == b";" and not depth:
            break
        depth += (token[0] == b"{") - (token[0] == b"}")
        end = token.end()
    return end


def _find(scope: _Scope | list[slice], keys: Keys, place: str) -> tuple[list[slice], Keys]:
    """Where the value at a path of keys lies; or else where a new entry would go, with its new keys.

    A new key that is nearly an old one is an error, since OpenFOAM would ignore a typo.
    """
    if not keys:
        if isinstance(scope, _Scope):
            raise ModelError(
                f"{place}: that is a dictionary. Name one of its entries: {', '.join(scope.entries)}"
            )
        return scope, ()
    key, entries = keys[0], scope.entries if isinstance(scope, _Scope) else {}
    for spelling in (key, f'"{key}"'):
        if spelling in entries:
            return _find(entries[spelling], keys[1:], place)
    # A keyword may hold a dot, as alpha.water does.
    cuts = [mark.start() for mark in re.finditer("[./]", key)]
    for cut in [cut for cut in cuts if {key[:cut], f'"{key[:cut]}"'} & entries.keys()] or cuts[:1]:
        return _find(scope, (key[:cut], key[cut + 1 :], *keys[1:]), place)
    # Coefficients differ by a digit, as alphaK1 and alphaK2 do.
    unlike = [one.lower() for one in entries if re.sub(r"\d", "", one) != re.sub(r"\d", "", key)]
    if isinstance(scope, _Scope) and not get_close_matches(key.lower(), unlike, cutoff=0.8):
        return [slice(scope.end, scope.end)], tuple(part for one in keys for part in re.split("[./]", one))
    listed = f" The entries there are {', '.join(list(entries)[:30])}" if entries else ""
    raise ModelError(f"{place}: the file has no entry {key!r}.{did_you_mean(key, entries)}{listed}")


def _parsed(text: bytes) -> _Scope:
    return _Scope().read(text, _tokens(text))


def values_in(text: bytes) -> dict[Keys, str]:
    """The text of each value of a dictionary file."""
    return {keys: text[extent].decode(errors="replace") for keys, extent in _parsed(text).leaves()}


def _as_text(value: object) -> str:
    """A TOML value in OpenFOAM's syntax."""
    if isinstance(value, list):
        return f"({' '.join(map(_as_text, value))})"
    return str(value).lower() if isinstance(value, bool) else str(value).strip().removesuffix(";")


def leaves(section: Mapping[str, Any], *parents: str) -> Iterator[tuple[Keys, Any]]:
    """Each value of a nested section, with its path of keys."""
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from leaves(value, *parents, key)
        else:
            yield (*parents, key), value


def _replacement(old: bytes, value: bytes, new_keys: Keys) -> bytes:
    """A bare number or vector keeps the `uniform`, the dimensions or the unit of the old value."""
    if new_keys:
        return b"\n%s %s;%s\n" % (" { ".join(new_keys).encode(), value, b" }" * (len(new_keys) - 1))
    if not _BARE_VALUE.match(value) or b"[" in value:
        return value
    before, after = _UNIT_OR_UNIFORM.match(old), _UNIT_AFTER.search(old)
    return (before[0] if before else b"") + value + (after[0] if after else b"")


def with_entries(
    text: bytes, section: Mapping[str, Any], inputs: Collection[str] = (), place: str = ""
) -> bytes:
    """A dictionary file with the values of `section` set in place, so that macros which use them follow."""
    for keys, given in leaves(section):
        where, value = ".".join([place, *keys]), _as_text(given).encode()
        used_inputs(value, inputs, where)
        extents, new_keys = _find(_parsed(text), keys, where)
        for extent in reversed(extents):
            text = text[: extent.start] + _replacement(text[extent], value, new_keys) + text[extent.stop :]
    return text


def is_sweep(text: bytes, keys: Keys, given: object, place: str) -> bool:
    """Whether the study file gives a list for an entry that takes one value."""
    if not isinstance(given, list):
        return False
    extents, new_keys = _find(_parsed(text), keys, place)
    if new_keys:
        raise ModelError(
            f"{place}: the entry is new, so a list could be its value or a sweep. Write a value as "
            '"(1 2 3)", '
            "and sweep a constant of inputs"
        )
    return not re.search(rb"[($]", text[extents[-1]]) and bool(given)


def set_entries(
    template: Template, name: str, section: Mapping[str, Any], inputs: Collection[str]
) -> list[Keys]:
    """Apply the section `model.entries."NAME"` to the template's file. Returns the entries that are new."""
    if name not in template.sources:
        raise ModelError(
            f"model.entries: the case has no file {name!r}.{did_you_mean(name, template.sources)}"
        )
    text, place = template.edited.get(name) or template.sources[name].read_bytes(), f'model.entries."{name}"'
    template.edited[name] = with_entries(text, section, inputs, place)
    return [keys for keys, _ in leaves(section) if _find(_parsed(text), keys, place)[1]]
