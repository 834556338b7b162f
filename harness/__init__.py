"""Running it: study files, scheduling, executors, storage, and the command line.

`study` reads study files, `execution` runs their cells, and `slurm` sends them to a cluster. `user_tables`
reads spreadsheets, `given_runs` checks runs that users bring, and `existing_runs` fits them. `storage` keeps
the runs and results; `analysis`, `figures` and `report` show them, and `prediction` and `calibration` use
their surrogates. `commands` has one file per `pce` command.
The functions below are the Python interface.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import BadInput, StudyFailed

if TYPE_CHECKING:
    from harness.api.fitting import fit
    from harness.api.propagation import propagate
    from harness.api.studies import load, run
    from harness.api.surrogates import load_surrogate, save_surrogate
    from harness.calibration import calibrate

__all__ = [
    "BadInput",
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
    "fit": "api.fitting",
    "propagate": "api.propagation",
    "run": "api.studies",
    "load": "api.studies",
    "load_surrogate": "api.surrogates",
    "save_surrogate": "api.surrogates",
    "calibrate": "calibration",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"harness.{_MODULES[name]}"), name)
    return globals()[name]


def _refuse_shadows() -> None:
    for name in ("problems", "solvers"):
        spec = find_spec(name)
        if (
            spec
            and spec.origin
            and Path(spec.origin).resolve().parents[1] != Path(__file__).resolve().parents[1]
        ):
            raise ImportError(f"{spec.origin} hides the {name!r} package of pce-harness. Rename it")


_refuse_shadows()
