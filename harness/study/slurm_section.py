"""A study file's [slurm] section: the site's options for `pce submit`."""

import re
import shlex
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from problems.model import Settings

_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


def _one_line(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError(f"expected one line of text, not {text!r}")
    shlex.split(text)  # Refuses an unclosed quotation.
    return text


type Line = Annotated[str, AfterValidator(_one_line)]


def seconds_in(time: str) -> int:
    """The seconds in a time of a form that sbatch documents: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    if not (match := _TIME.fullmatch(time)):
        raise ValueError(f'time must look like "02:00:00" or "1-12", not {time!r}')
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] or match[4]:
        return ((days * 24 + first) * 60 + second) * 60 + third
    return first * 60 + second


class SlurmSettings(Settings):
    ranks: PositiveInt | None = None
    """MPI ranks of the job, or of each array task."""
    array: PositiveInt | None = None
    """How many array tasks share the study."""
    partition: Line | None = None
    account: Line | None = None
    time: Line | PositiveInt | None = None
    modules: list[Line] = Field(default_factory=list)
    launcher: Line | None = None
    options: list[Line] = Field(default_factory=list)
    """Further sbatch options, such as --mem=4G."""
    drain: int | None = Field(default=None, ge=10, le=65535)
    """Seconds before the wall time at which no new run starts."""
    requeues: NonNegativeInt = 20

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (wall := self.wall_seconds) and self.drain and self.drain >= wall:
            raise ValueError(f"drain ({self.drain} s) must be shorter than time ({wall} s)")
        if odd := [option for option in self.options if not option.startswith("-")]:
            raise ValueError(f"options must look like --mem=4G, not {odd[0]!r}")
        return self

    @property
    def wall_seconds(self) -> int | None:
        return seconds_in(str(self.time)) if self.time else None

    @property
    def drain_seconds(self) -> int:
        """`drain`, or else a tenth of the wall time: at least a minute, but no more than half of it."""
        wall = self.wall_seconds
        return self.drain or (min(max(wall // 10, 60), wall // 2, 65535) if wall else 300)
