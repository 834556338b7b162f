"""Do verdicts and intervals hold on models, inputs and designs that are drawn at random?

    make peers && .venv/bin/python experiments/proving_ground/run.py results/proving 11200 11760

Seeds under 10,000 are for developing on. After any change to the method, publish from seeds not yet used.
Each case is kept in the folder, so a second call only adds what is missing.
"""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from judging import judged, table
from models import ROUGH, truth
from threadpoolctl import threadpool_limits
from trials import OWN, Case, answers, matern_error


def _kept(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def record(folder: Path, solver: str, discrete: bool, seed: int) -> dict[str, Any]:
    case, folder = Case.of(seed, discrete), folder / "discrete" if discrete else folder
    parts = {
        "truth": ("truth", partial(truth, case.model)),
        "answers": (solver, partial(answers, case, solver)),
    }
    if case.family in ROUGH and case.design != OWN and not discrete:
        parts["matern"] = "matern", partial(matern_error, case)
    with threadpool_limits(1):
        found = {
            key: _kept(folder / name / f"{seed}.json", compute) for key, (name, compute) in parts.items()
        }
    return found | {"seed": seed, "family": case.family, "design": case.design}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first", type=int, help="The first seed.")
    parser.add_argument("end", type=int, help="The seed after the last.")
    parser.add_argument("--solver", default="auto")
    parser.add_argument("--discrete", action="store_true", help="Make some inputs discrete.")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.workers) as pool:
        records = pool.map(
            partial(record, arguments.folder, arguments.solver, arguments.discrete),
            range(arguments.first, arguments.end),
        )
        rows = pd.DataFrame(map(judged, records))
    print(*table(rows), sep="\n")
    print(f"\nWrongly good: seeds {rows.loc[rows['wrong'], 'seed'].tolist()}")
    print(f"CPU seconds a case: {rows['seconds'].mean():.2g}")


if __name__ == "__main__":
    main()
