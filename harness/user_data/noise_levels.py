"""Noise levels as users give them: 0.05 in the output's units, 2% of its value, or the sum 2%+0.05."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from harness.errors import BadInput
from harness.study.settings import choose
from solvers.inverse.measurements import Noise

EVERY_OUTPUT = "*"


def _level(given: Any, output: str) -> Noise:
    try:
        parts = re.split(r"(?<=[\d%\s])\+", given) if isinstance(given, str) else [given]
        shares = [part for part in parts if isinstance(part, str) and part.strip().endswith("%")]
        absolute = [np.asarray(part, float) for part in parts if not any(part is one for one in shares)]
        relative = [float(share.strip()[:-1]) / 100 for share in shares]
    except TypeError, ValueError:
        raise BadInput(f"the noise of {output} must be like 0.05, 2% or 2%+0.05, not {given!r}") from None
    if any(np.any(np.isinf(part) | (part < 0)) for part in [*absolute, np.array(relative)]):
        raise BadInput(
            f"the noise of {output} is a standard deviation, so it must be finite and not negative"
        )
    return Noise(sum(absolute, np.zeros(())), sum(relative))


def named_levels(noise: Any, outputs: Collection[str]) -> dict[str, Any]:
    """The given levels by output name. One for all outputs goes under `EVERY_OUTPUT`."""
    if not isinstance(noise, Mapping):
        return {EVERY_OUTPUT: noise}
    return {
        name if name == EVERY_OUTPUT else choose(name, outputs, "output", "noise"): level
        for name, level in noise.items()
    }


def level_of(output: str, levels: Mapping[str, Any]) -> Noise:
    """One output's noise, from the result of `named_levels`."""
    if (given := levels.get(output, levels.get(EVERY_OUTPUT))) is None:
        raise BadInput(
            f"{output} has no noise level. Give the standard deviation of one measurement, "
            f"as in --noise {output}=0.05 or --noise 2%"
        )
    return _level(given, output)
