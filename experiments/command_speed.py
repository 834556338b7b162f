"""CPU time and peak memory of every `pce` command, at a usual size and at ten times each of its measures.

    .venv/bin/python experiments/command_speed.py [FOLDER]

The model takes microseconds and the solver is OMP, so what is timed is the command. Each is run once, on one
thread, and its child processes count. `pce fit` is timed without its report, which has a row of its own.
FOLDER, which must be new, keeps the files for profiling.
"""

import csv
import os
import random
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PCE = str(Path(sys.executable).with_name("pce"))
POINTS_PER_RUN = 50
MODEL = """import math


def model(x):
    def output(k):
        resistance = sum(value / (1 + (d + k) % len(x)) ** 2 for d, value in enumerate(x))
        return math.sqrt(x[k % len(x)]) / (1 + k / 10 + resistance)

    return {f"flow{k}": output(k) for k in range(OUTPUTS)}
"""


class Size(NamedTuple):
    runs: int = 200
    inputs: int = 8
    seeds: int = 4
    outputs: int = 2


def write_study(size: Size) -> None:
    laws = ('"uniform", low = 0.7, high = 1.3', '"lognormal", mean = 1, std = 0.15')
    inputs = "".join(f"inputs.x{d} = {{ distribution = {laws[d % 2]} }}\n" for d in range(size.inputs))
    Path("model.py").write_text(MODEL.replace("OUTPUTS", str(size.outputs)))
    Path("study.toml").write_text(
        f'seeds = {size.seeds}\n[[problem]]\nname = "pipes"\nmodel.python = "model.py:model"\n{inputs}'
        f'[[solver]]\nname = "omp"\ndegree = 2\nsamples = {size.runs}\n'
    )


def fill_in() -> None:
    """The runs of the design, and three noisy measurements at its first point."""
    model, noise = runpy.run_path("model.py")["model"], random.Random(0)
    header, *rows = csv.reader(Path("design.csv").read_text().splitlines())
    results = [model([float(cell) for cell in row[1:]]) for row in rows]
    runs = [[*row, *one.values()] for row, one in zip(rows, results, strict=True)]
    repeats = [[value * noise.gauss(1, 0.02) for value in results[0].values()] for _ in range(3)]
    for name, table in (("runs.csv", [[*header, *results[0]], *runs]), ("lab.csv", [results[0], *repeats])):
        with Path(name).open("w") as file:
            csv.writer(file).writerows(table)


def commands(size: Size) -> Iterator[tuple[str, str]]:
    """Each one's name in the table, which is empty if it only prepares another, and its arguments."""
    if size == Size():
        yield from {"--help": "--help", "list": "list", "init": "init python starter"}.items()
    write_study(size)
    yield "check", "check study.toml"
    yield "run", "run study.toml"
    yield "run, resumed", "run study.toml"
    yield "status", "status study.results"
    yield from (("", f"run study.toml --out shards --shard {shard}/2") for shard in range(2))
    yield "merge", "merge shards"
    yield "report", "report study.results"
    yield "export", "export study.results"
    yield "", f"sample study.toml -n {size.runs} --out design.csv"
    fill_in()
    yield "fit", "fit runs.csv --inputs study.toml --solver omp --set degree=2 --workers 1 --no-report"
    yield "sample", f"sample study.toml -n {POINTS_PER_RUN * size.runs} --seed 9 --out points.csv"
    yield "predict", "predict study.results points.csv --out predicted.csv"
    yield "calibrate", "calibrate study.results lab.csv --noise 2%"


def cost(*command: str) -> str:
    """This script imports no large library, since a child's peak memory starts from its parent's."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {"OMP_NUM_THREADS": "1"})
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed in {Path.cwd()}:\n{log.read()}")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def main(root: Path) -> None:
    usual = Size()
    sizes = {"Usual": usual} | {
        f"{name.capitalize()} × 10": usual._replace(**{name: 10 * value})
        for name, value in usual._asdict().items()
    }
    table: dict[str, dict[str, str]] = {}
    for title, size in sizes.items():
        (folder := root / "-".join(map(str, size))).mkdir(parents=True)
        os.chdir(folder)
        for name, arguments in commands(size):
            table.setdefault(name, {})[title] = cost(PCE, *arguments.split())
    print(f"| `pce` | {' | '.join(sizes)} |\n{'|---' * (len(sizes) + 1)}|")
    for name in filter(None, table):
        print(f"| {name} | {' | '.join(table[name].get(title, '') for title in sizes)} |")
    imports = cost(sys.executable, "-c", "import numpy, scipy.stats, h5py")
    print(f"\nThe usual size is {usual}. sample and predict take {POINTS_PER_RUN} points for each run.")
    print(f"Importing numpy, scipy.stats and h5py takes {imports}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
