"""SIGKILL a study 54 times at random moments, and check every file and the final results.

.venv/bin/python experiments/kill_test.py
"""

import random
import sys
import tempfile
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
counted, kills, support = map(import_module, ("counted_study", "kills", "support"))

TOP = "seeds = 60"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, "uninterrupted")
        expected = support.records(counted.counted_study(whole, TOP))
        runs = counted.calls(whole).total()
        for mode in ("pool", "mpi", "shards"):
            struck, repeated = kills.kill_and_resume(
                Path(scratch, mode), mode, TOP, 18, random.Random(mode), expected, runs
            )
            print(f"{mode}: {struck} kills, the same results, {repeated} of {runs} runs repeated", flush=True)


if __name__ == "__main__":
    main()
