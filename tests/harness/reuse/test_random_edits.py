"""A folder whose study is edited at random, and killed at random, agrees with a fresh one."""

import os
import random
import warnings
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import pytest
from shell_study import Bench

import harness
from harness.storage.store import Store

OUTPUTS = {
    "sum": '{ pattern = "sum" }',
    "product": '{ pattern = "product" }',
    "top": '{ file = "curve.csv", column = 2 }',
}
SOLVERS = [
    '"omp"\nsamples = 14',
    '"omp"\nsamples = 20',
    '"auto"\nbudget = 18',
    '"monte_carlo"\nsamples = 24',
    '"sparse_grid"',
]


class Edited:
    """A study, as a set of choices."""

    def __init__(self, bench, rng):
        self.bench, self.rng = bench, rng
        self.factor, self.hidden, self.comment, self.std, self.high = 1, 1, "", 0.5, 1
        self.order, self.outputs, self.solver, self.b_is_constant = (
            ["a", "b"],
            {"sum": "sum"},
            SOLVERS[0],
            False,
        )

    def edit(self):
        """Returns whether the user would declare that the runs still hold."""
        rng, before = self.rng, self.comment
        kinds = rng.sample(sorted(OUTPUTS), rng.randint(1, 3))
        edits = {
            "factor": rng.choice([1, 2]),
            "hidden": 3 - self.hidden,
            "comment": f"# {rng.random()}",
            "std": rng.choice([0.4, 0.6]),
            "high": rng.choice([0.8, 1.2]),
            "order": self.order[::-1],
            "outputs": {kind + rng.choice(["", "_2"]): kind for kind in kinds},
            "solver": rng.choice(SOLVERS),
            "b_is_constant": not self.b_is_constant,
        }
        setattr(self, name := rng.choice(sorted(edits)), edits[name])
        return self.comment != before

    def write(self):
        self.bench.script(
            f"{self.factor} * $HIDDEN",
            f'{self.comment}\n[ "$(wc -l < {self.bench.calls})" != "$KILL_AT" ] || kill -9 $VICTIM',
        )
        inputs = {
            "a": f'{{ distribution = "normal", mean = 1, std = {self.std} }}',
            "b": "0.5"
            if self.b_is_constant
            else f'{{ distribution = "uniform", low = 0, high = {self.high} }}',
        }
        lines = ['model.command = ["./solve.sh", "{{ a }}", "{{ b }}"]\nmodel.template = "case"']
        lines += [f"model.outputs.{name} = {OUTPUTS[kind]}" for name, kind in self.outputs.items()]
        lines += [f"inputs.{name} = {inputs[name]}" for name in self.order]
        self.bench.write("\n".join(lines), f"[[solver]]\nname = {self.solver}")


def killed_run(study, environment, declared):
    os.environ.update(environment, VICTIM=str(os.getpid()))
    with warnings.catch_warnings(action="ignore"), suppress(harness.StudyFailed):
        harness.run(study, runs_still_hold=declared)


def points(results):
    """Those of the folder's current problem, with their streams' kinds."""
    records = Store(results).read()
    key = records.history[-1].plan.problems[0].key
    own = [
        (stream, runs) for stream, runs in records.all_runs() if stream.problem == key and not stream.is_spare
    ]
    return {(stream.is_drawn, *x) for stream, runs in own for x in runs.x.tolist()}


def edit_and_compare(folder, seed, edits, monkeypatch):
    """Returns for each statistic that rests on other runs whether it is within the two intervals."""
    bench, rng, within = Bench(folder), random.Random(seed), []
    study, context = Edited(bench, rng), get_context("forkserver")
    context.set_forkserver_preload(["harness.api.studies", "pandas", "solvers.methods.auto"])
    for step in range(edits):
        declared = bool(step) and study.edit()
        study.write()
        monkeypatch.setenv("HIDDEN", str(study.hidden))
        if rng.random() < 0.5:
            environment = {"HIDDEN": str(study.hidden), "KILL_AT": str(bench.count() + rng.randint(1, 6))}
            (process := context.Process(target=killed_run, args=(bench.study, environment, declared))).start()
            process.join()
        found, fresh = bench.run(runs_still_hold=declared), bench.run(out=folder / f"fresh-{step}")
        assert sorted(found.index) == sorted(fresh.index) == sorted(study.outputs)
        same_runs = points(folder / f"fresh-{step}") <= points(bench.results) and (
            "auto" not in study.solver or not found["reused_runs"].any()
        )
        for name, statistic in ((name, one) for name in study.outputs for one in ("mean", "std")):
            one, other = found.loc[name], fresh.loc[name]
            if same_runs:
                assert one[statistic] == pytest.approx(other[statistic], rel=1e-6), (step, vars(study))
            else:
                ends = [[row[f"{statistic}_{end}"] for end in ("low", "high")] for row in (one, other)]
                within.append(np.max(ends, axis=0)[0] <= np.min(ends, axis=0)[1] + 1e-9)
    return within


@pytest.mark.parametrize("seed", range(int(os.environ.get("PCE_TESTS_EDIT_SEEDS", 2))))
def test_the_statistics_are_those_of_a_fresh_folder(tmp_path, seed, monkeypatch):
    assert all(edit_and_compare(tmp_path, seed, 12, monkeypatch))
