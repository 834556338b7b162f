"""A study whose model keeps its own account of its runs, and can be held at any of them."""

from collections import Counter

from support import write

MODEL = """
import math, os, time
from pathlib import Path

HERE = Path(__file__).parent

def note(name, a):
    with open(HERE / name, "a") as file:
        file.write(f"{a!r}\\n")

def response(a, b, c):
    note("started", a)
    gate = HERE / "gate"
    # By its own place in the list, since another worker may have added to it meanwhile.
    started = (HERE / "started").read_text().split() if gate.exists() else []
    if started and len(started) - started[::-1].index(repr(a)) > int(gate.read_text() or 0):
        while gate.exists():
            time.sleep(0.02)
    time.sleep(float(os.environ.get("RUN_SECONDS", 0)) * (1.5 + math.sin(99 * a)))
    note("finished", a)
    return {"lift": math.exp(0.3 * a) + a * b + 0.1 * c, "drag": b * c + a if b < 0.9 else math.nan}
"""
PROBLEM = """
[[problem]]
name = "part"
model.python = "model.py:response"
model.exclude = ["gate"]
inputs.a = { distribution = "normal", mean = 0, std = 1 }
inputs.b = { distribution = "uniform", low = -1, high = 1 }
inputs.c = { distribution = "lognormal", mean = 2, std = 0.5 }
"""
SOLVERS = """
[[solver]]
name = "omp"
b = [4, 7]

[[solver]]
name = "escape"
degree = 3
"""


def counted_study(folder, top="seeds = 3", solvers=SOLVERS):
    folder.mkdir(exist_ok=True)
    return write(folder, model=MODEL, study=top + PROBLEM + solvers)


def calls(folder, name="finished"):
    """How often each point was run."""
    return Counter((folder / name).read_text().split() if (folder / name).exists() else [])


def hold_after(folder, runs):
    """Later runs wait until the file that this returns is removed."""
    (folder / "gate").write_text(str(runs))
    return folder / "gate"
