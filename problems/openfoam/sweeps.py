"""Lists in `model.entries` that are sweeps, because the entry takes one value."""

import copy
from functools import reduce
from itertools import product
from math import prod
from operator import getitem
from pathlib import Path
from typing import Any

from problems.model import ModelError
from problems.openfoam.entries import Keys, is_sweep, leaves

type Entries = dict[str, dict[str, Any]]

_MOST_COMBINATIONS = 1000


def _text(case: Path, name: str) -> bytes | None:
    paths = [case / name, case / name.replace("0/", "0.orig/", 1)]
    return next((path.read_bytes() for path in paths if path.is_file()), None)


def swept_entries(entries: Entries, case: Path) -> list[tuple[dict[str, Any], Entries]]:
    """For each combination: its values by the entries' keys, and the entries with those values."""
    lists: dict[Keys, list[Any]] = {}
    for (file, *keys), given in leaves(entries):
        text = _text(case, file) if isinstance(given, list) else None
        if text and is_sweep(text, tuple(keys), given, f'model.entries."{file}".{".".join(keys)}'):
            lists[file, *keys] = given
    if (count := prod(map(len, lists.values()))) > _MOST_COMBINATIONS:
        raise ModelError(f"model.entries has {count:,} combinations, and the limit is {_MOST_COMBINATIONS:,}")
    is_clear = len({path[1:] for path in lists}) == len(lists)
    names, found = [".".join(path[1:] if is_clear else path) for path in lists], []
    for values in product(*lists.values()):
        own = copy.deepcopy(entries)
        for path, value in zip(lists, values, strict=True):
            table: dict[str, Any] = reduce(getitem, path[:-1], own)
            table[path[-1]] = value
        found.append((dict(zip(names, values, strict=True)), own))
    return found
