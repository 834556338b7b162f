"""Time `pce report` on studies of 100 and of 10,000 cells, and weigh the pages.

    .venv/bin/python experiments/report_speed.py [FOLDER]

A study can grow by seeds, by settings or by problems, and each is tried. FOLDER keeps the studies for the
next time, since running them takes far longer than reporting on them.
"""

import resource
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from harness.study.plan import digest

MOST_RATIO, MOST_MEGABYTES, REPEATS = 3, 10, 3
WING = 'name = "wing_weight"'
SWEPT_BEAM = f'name = "beam"\ndimension = {list(range(5, 15))}'


def study(seeds: int, problem: str = WING, steps: int = 5) -> str:
    """Two solvers, each swept in so many steps."""
    b, m = ([round(start * (1 + step / steps), 6) for step in range(steps)] for start in (3, 1.5))
    solvers = f'[[solver]]\nname = "omp"\nb = {b}\n[[solver]]\nname = "escape"\nm = {m}'
    return f"seeds = {seeds}\nvalidation = 500\n[[problem]]\n{problem}\n{solvers}\n"


def beams(count: int) -> str:
    tables = (f'name = "beam"\nlabel = "beam {n}"\ndimension = {5 + n % 10}' for n in range(count))
    return "\n[[problem]]\n".join(tables)


SMALL, SMALL_WIDE = study(10), study(5, beams(10), steps=1)
GROWTHS = {
    "seeds, 10 to 1,000": (SMALL, study(1000)),
    "settings, 10 to 1,000": (SMALL, study(10, steps=500)),
    "dimensions, 1 to 10, and seeds": (study(10, beams(1)), study(100, SWEPT_BEAM)),
    "problems, 10 to 100, and seeds": (SMALL_WIDE, study(50, beams(100), steps=1)),
    "problems, 1 to 100": (study(10, beams(1)), study(10, beams(100))),
}


def cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "harness", *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@cache
def measure(text: str, root: Path) -> tuple[float, float]:
    """The report's least CPU time, and its page in megabytes."""
    folder = root / digest(text)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.toml").write_text(text)
    cpu_seconds("run", folder / "study.toml", "--out", folder)
    seconds = min(cpu_seconds("report", folder) for _ in range(REPEATS))
    return seconds, (folder / "report.html").stat().st_size / 1e6


def main(root: Path) -> None:
    print(f"{'grown by':32}{'100 cells':>11}{'10,000 cells':>14}{'ratio':>7}{'page':>10}")
    for name, texts in GROWTHS.items():
        (small, _), (large, size) = (measure(text, root) for text in texts)
        missed = "  misses the target" if large / small > MOST_RATIO or size > MOST_MEGABYTES else ""
        print(f"{name:32}{small:9.1f} s{large:12.1f} s{large / small:7.1f}{size:7.1f} MB{missed}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
