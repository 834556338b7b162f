"""A study file's text as it is stored: without the values of `model.environment`."""

from collections.abc import Iterator, MutableMapping
from typing import Any

from problems.usage.secrets import HIDDEN, Secrets


def _under(sections: list[Any], key: str) -> Iterator[Any]:
    """The sections that have this key, in any letter case, within these sections."""
    for section in sections:
        for name in section if isinstance(section, MutableMapping) else ():
            if name.lower() == key:
                yield from section[name] if isinstance(section[name], list) else [section[name]]


def without_environment(text: str) -> str:
    """The text with each value hidden, also where a comment or a command repeats it."""
    if "environment" not in text.lower():
        return text
    import tomlkit

    document = tomlkit.parse(text)
    sections, hiders = [document], []
    for key in ("problem", "model", "environment"):
        sections = list(_under(sections, key))
    for section in sections:
        hiders.append(Secrets({name: str(value) for name, value in section.items()}))
        for name in list(section):
            section[name] = HIDDEN
    text = document.as_string()
    for hider in hiders:
        text = hider.hidden_in_text(text)
    return text
