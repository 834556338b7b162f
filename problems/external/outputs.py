"""The outputs of an external program: where each is in its files, and how it is read."""

import json
import math
import re
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt, field_validator, model_validator

from problems.external.positions import EVEN_EXAMPLE, Positions, interpolated, spelt_out
from problems.external.process import last_text
from problems.model import Array, ModelError, Settings, did_you_mean
from problems.tables.column import column_cells, component_of, every_word
from problems.tables.numbers import EXPONENT, Unreadable, limited, looks_numeric, to_number
from problems.tables.records import as_text

Outputs = Mapping[str, float | Array]

MAX_BYTES = 100_000_000
_REDUCTIONS: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max, "mean": fmean}
# What follows a label, up to a unit or the next item. A comma between digits stays, to be refused.
_NEXT_WORD = re.compile(r"[\s:=]*((?:[^\s,;)\]}]|,(?=\d))*)")
_REST_OF_NUMBER = re.compile(rf"(?<=\d[eEdD])[-+]?\d+|(?<=[\d.]){EXPONENT}")
_FRACTION = re.compile(rf"[.,]\d+{EXPONENT}?")


def read_text(path: Path) -> str:
    """The text of an output's file. One that is too large is refused."""
    if path.stat().st_size > MAX_BYTES:
        raise Unreadable(f"{path.name} has over {MAX_BYTES // 10**6} MB. Write what counts to a smaller file")
    with as_text(path.open("rb")) as text:
        return text.read()


def cause_of(error: Unreadable, text: str) -> str:
    """Why `text` could not be read, for the user."""
    return "it is binary, and not plain text" if "\0" in text[:8192] else str(error)


def by_number(path: Path) -> list[tuple[float, str]]:
    """A sort key under which the time folder 100 follows 90, and 0.5 follows 1e-05."""
    pieces = re.split(r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)", str(path))
    return [(float(piece), "") if odd % 2 else (math.inf, piece) for odd, piece in enumerate(pieces)]


class Reading(Settings):
    """How one number or a field comes out of the cells of a column, or out of the matches of a pattern."""

    take: Literal["last", "first", "min", "max", "mean", "all"] = "last"
    component: PositiveInt | None = None
    scale: float = 1.0
    along: PositiveInt | str | None = None
    """The column, key or pattern that gives the position of each value."""
    at: Positions | list[float] | None = None
    """The positions at which a field is interpolated."""

    @field_validator("at", mode="before")
    @classmethod
    def _check_is_several(cls, at: object) -> object:
        if isinstance(at, int | float | str):
            raise ValueError(f"give a list of positions, or {EVEN_EXAMPLE}")
        return at

    @model_validator(mode="after")
    def _check_positions(self) -> Self:
        if self.at is not None:
            spelt_out(self.at)
        if self.is_field and "take" in self.model_fields_set and self.take != "all":
            key = "along" if self.at is None else "at"
            raise ValueError(f'{key} gives a field, so it cannot go with take = "{self.take}"')
        return self

    @property
    def is_field(self) -> bool:
        return self.take == "all" or self.at is not None or self.along is not None

    def numbers(self, words: list[str], decimal: str = ".") -> Array:
        """Every word as a scaled number."""
        return np.array([self.scale * to_number(component_of(one, self.component), decimal) for one in words])

    def number(self, words: list[str], decimal: str = ".") -> float:
        """The one scaled number that `take` asks for."""
        chosen = {"last": words[-1:], "first": words[:1]}.get(self.take, words)
        values = [to_number(component_of(word, self.component), decimal) for word in chosen]
        return self.scale * _REDUCTIONS.get(self.take, min)(values)


class Output(Reading):
    """One output of a command model: a file, and the column, JSON key or pattern to read in it."""

    file: str | None = None
    """Standard output, if not given. Of the files that match a glob, the highest numbered."""
    column: PositiveInt | str | None = None
    key: str | None = None
    pattern: str | None = None
    decimal: Literal[".", ","] = "."

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(way is not None for way in (self.column, self.key, self.pattern)) > 1:
            raise ValueError("give only one of column, key and pattern")
        if self.file is not None and (
            not self.file or Path(self.file).anchor or ".." in Path(self.file).parts
        ):
            raise ValueError(f"file must lie in the run's own folder, or runs would share it: {self.file!r}")
        if (self.at is not None and self.along is None) or (
            self.along is not None and self._selector is None
        ):
            raise ValueError('at needs values and their positions, as in column = "stress", along = "time"')
        if isinstance(self.along, int) and self.column is None:
            raise ValueError("along must be a key beside key, and a pattern beside pattern")
        if self.pattern is not None and any(
            compiled(str(pattern)).groups > 1 for pattern in (self.pattern, self.along or "")
        ):
            raise ValueError("pattern may have one group, around the number. Write the others as (?:...)")
        return self

    def files_in(self, folder: Path) -> list[Path]:
        """The files in a run's folder that match `file`, the highest numbered last."""
        if not self.file:
            return []
        found = [folder / self.file] if (folder / self.file).exists() else folder.glob(self.file)
        return sorted((path for path in found if path.is_file()), key=by_number)

    @property
    def _selector(self) -> int | str | None:
        return next((way for way in (self.column, self.key, self.pattern) if way is not None), None)

    @property
    def _is_last_match(self) -> bool:
        return self.pattern is not None and self.take == "last" and not self.is_field

    def _words(self, text: str, selector: int | str) -> list[str]:
        if self.column is not None:
            return column_cells(text, selector, self.decimal)
        if self.key is not None:
            return _json_words(text, str(selector))
        matches = compiled(str(selector)).finditer(text)
        wanted = deque(matches, maxlen=1) if self._is_last_match else matches
        if not (words := limited(map(_matched_word, wanted), "matches")):
            raise Unreadable(f"nothing matches the pattern '{selector}'")
        return words

    def parse(self, text: str) -> float | Array:
        """The output's number or field in `text`. Raises `Unreadable` if it is missing or not finite."""
        if self._selector is not None:
            words = self._words(text, self._selector)
        elif self.is_field:
            words = every_word(text, self.decimal)
        elif len(words := text.split(maxsplit=100)) != 1:
            count = "over 100" if len(words) > 100 else len(words)
            found = f'{count} words. Add column, key, pattern or take = "all"' if words else "nothing"
            raise Unreadable(f"expected one number, found {found}")
        if self.at is None or self.along is None:
            return self.numbers(words, self.decimal) if self.is_field else self.number(words, self.decimal)
        positions = Reading().numbers(self._words(text, self.along), self.decimal)
        return interpolated(positions, self.numbers(words, self.decimal), spelt_out(self.at))

    def axis_name(self, name: str) -> str:
        """That of the output which holds this one's positions."""
        return positions_name(name, str(self.along).rpartition(".")[2] if self.key else self.along)

    def read(self, name: str, path: Path) -> Outputs:
        """The output, and its positions if it has any."""
        if only_end := self._is_last_match and path.stat().st_size > MAX_BYTES:
            text = last_text(path, MAX_BYTES).replace("\r\n", "\n").replace("\r", "\n").partition("\n")[2]
        else:
            text = read_text(path)
        try:
            if self.along is None:
                return {name: self.parse(text)}
            values = self.parse(text)
            at = (
                Reading().numbers(self._words(text, self.along), self.decimal)
                if self.at is None
                else spelt_out(self.at)
            )
            if self.at is None:
                interpolated(at, np.asarray(values), at[[at.argmin()]])  # Only to refuse what is no curve.
            return {name: values, self.axis_name(name): at}
        except Unreadable as error:
            where = f" in the last {MAX_BYTES // 10**6} MB" if only_end else ""
            raise Unreadable(cause_of(error, text) + where) from None


def positions_name(output: str, along: int | str | None) -> str:
    """The name of the output that holds a field's positions, such as stress.time for stress."""
    words = re.findall(r"(?<![\\\w])[^\W\d]\w*", str(along or ""))
    return f"{output}.{words[0] if words else 'position'}"


def check_names(outputs: Mapping[str, Reading]) -> None:
    """Refuse an output whose name could be taken for that of a field's positions."""
    for name in outputs:
        if (owner := outputs.get(name.rpartition(".")[0])) and owner.is_field:
            raise ModelError(f"model.outputs: a name such as {name!r} is kept for the positions of a field")


def compiled(pattern: str) -> re.Pattern[str]:
    """A user's regular expression, in which ^ and $ match at every line."""
    try:
        return re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a valid regular expression: {error}") from None


def _matched_word(match: re.Match[str]) -> str:
    """The number that a match points to: its group, or else the word after it."""
    text = match.string
    if not match.re.groups:
        word = _NEXT_WORD.findall(text[match.end() : match.end() + 200])[0]
    elif match[1] is None:
        word = ""
    else:
        # A group such as ([\d.]+) must not turn -1.5D+03 into 1.5.
        start, end = match.span(1)
        sign = "-" if re.search(r"(?<![\w-])-$", text[max(start - 2, 0) : start]) else ""
        rest = _REST_OF_NUMBER.match(text, end)
        if match[1].lstrip("+-").isdigit():
            rest = _FRACTION.match(text, end) or rest
        word = sign + match[1] + (rest[0] if rest else "")
    # A full stop may end the sentence.
    return str(word[:-1] if word.endswith(".") and not looks_numeric(word) else word)


def _json_words(text: str, key: str) -> list[str]:
    """The values at a path such as results.stress.0. A list at its end counts as a column."""
    try:
        value: Any = _last_document(text)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is not valid JSON: {error}") from None
    for part in [key] if isinstance(value, dict) and key in value else key.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(limited(value, "items"))}
        named = value if isinstance(value, dict) else {}
        if part not in named:
            raise Unreadable(f"there is no key {part!r}.{did_you_mean(part, named)}".rstrip("."))
        value = named[part]
    return limited(map(str, value if isinstance(value, list) and value else [value]), "items")


def _last_document(text: str) -> Any:
    """The last JSON document that starts a line. Programs print their progress around it."""
    document, position = None, 0
    for start in re.finditer(r'^\{|^\[(?=\s*[{\["]|[-+.,\deE\s]*\]\s*$)', text, re.MULTILINE):
        if start.start() >= position:
            document, position = json.JSONDecoder().raw_decode(text, start.start())
    return document if position else json.loads(text)
