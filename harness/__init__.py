"""Uncertainty quantification of expensive simulations. The names in `__all__` are the Python interface.

The packages form layers, and each imports only those below it:

    cli                         the `pce` commands, and all that prints
    api                         the public calls
    report, figures, analysis   from stored results to data frames, plots and pages; beside them
                                `slurm` (cluster jobs) and `user_data` (tables that users bring)
    execution                   scheduling cells and runs, locally or under MPI
    reuse                       which stored runs a study may use
    storage                     the results folder
    study                       the study file and its plan
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.api.calibration import calibrate
    from harness.api.fitting import fit
    from harness.api.propagation import propagate
    from harness.api.studies import load, run
    from harness.api.surrogates import load_surrogate, save_surrogate
    from harness.errors import BadInput, StudyFailed
    from problems.inputs.distributions import Smoothed
    from solvers.fields.result import FieldResult
    from solvers.result import Result

__all__ = [
    "BadInput",
    "FieldResult",
    "Result",
    "Smoothed",
    "StudyFailed",
    "calibrate",
    "fit",
    "load",
    "load_surrogate",
    "propagate",
    "run",
    "save_surrogate",
]

# Imported on first use, so that `pce --help` loads no numerical library.
_MODULES = {
    "BadInput": "harness.errors",
    "FieldResult": "solvers.fields.result",
    "Result": "solvers.result",
    "Smoothed": "problems.inputs.distributions",
    "StudyFailed": "harness.errors",
    "calibrate": "harness.api.calibration",
    "fit": "harness.api.fitting",
    "load": "harness.api.studies",
    "load_surrogate": "harness.api.surrogates",
    "propagate": "harness.api.propagation",
    "run": "harness.api.studies",
    "save_surrogate": "harness.api.surrogates",
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_MODULES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _refuse_shadows() -> None:
    """Fail clearly if a user's own problems.py or solvers.py would be imported in place of ours."""
    for name in ("problems", "solvers"):
        spec = find_spec(name)
        if (
            spec
            and spec.origin
            and Path(spec.origin).resolve().parents[1] != Path(__file__).resolve().parents[1]
        ):
            raise ImportError(f"{spec.origin} hides the {name!r} package of pce-harness. Rename it")


_refuse_shadows()
