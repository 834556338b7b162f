"""Trying a study on one run per problem, before many are paid for."""

import time
from pathlib import Path

import numpy as np

from harness.cli.terminal import Terminal, table
from harness.errors import StudyFailed
from harness.execution import signals
from harness.execution.backends.local import release
from harness.execution.evaluation import Batch
from harness.execution.forecast import Bound, forecast, new_runs
from harness.execution.isolation import IsolatedModel
from harness.execution.resume import Options, Resumption
from harness.storage.records import StreamId
from harness.storage.runs import Runs
from harness.storage.store import Store
from harness.study.problem_section import Subject
from harness.study.reader import Study
from harness.wording import counted, duration
from problems.external.folder_model import FolderModel
from problems.model import ModelError, RunFailed
from problems.openfoam.model import OpenFoamModel
from solvers.arrays import Array

_TIMED_DRAWS = 3
_VECTOR_LENGTH = 1000


def _described(value: Array) -> str:
    return f"{len(value):,} values, {value.min():.6g} to {value.max():.6g}" if value.ndim else f"{value:.8g}"


def _random_points(subject: Subject, count: int) -> Array:
    probabilities = np.random.default_rng(0).random((count, subject.space.dimension))
    return subject.space.to_physical(subject.space.quantiles(probabilities))


def _run(subject: Subject, x: Array, number: int = 0) -> Runs:
    model = subject.model
    model = IsolatedModel(model) if model.runs_user_code and model.timeout else model
    return Batch(model, StreamId(subject.key, "check"), number, x, None)()


def _seconds_per_run(subject: Subject, nominal: Runs, console: Terminal) -> float:
    """The time of a typical run, which takes further runs if the nominal one is not typical."""
    seconds = float(nominal.seconds[0])
    if subject.model.vectorised and seconds < 0.1:
        return float(_run(subject, nominal.x.repeat(_VECTOR_LENGTH, axis=0)).seconds[0])
    if not subject.model.warm_starts:
        return seconds
    # The nominal run starts from its own solution, so it says nothing of the others' time.
    for number, x in enumerate(_random_points(subject, _TIMED_DRAWS), 1):
        if not (drawn := _run(subject, x[None], number)).failures:
            return float(drawn.seconds[0])
        console.warn(f"  A run at a random point failed: {drawn.failures[number].splitlines()[0]}")
    raise RunFailed(f"all {_TIMED_DRAWS} runs at random points failed. The last: {drawn.failures[number]}")


def _cost(resumption: Resumption, subject: Subject, seconds: float) -> str:
    """The runs that a problem has left, and their time at so many seconds each, in words."""
    left = {group: cells for group, cells in resumption.left().items() if group.problem == subject.key}
    least, most = new_runs(resumption, left, Bound.FEWEST), new_runs(resumption, left)
    cores = subject.model.cores_per_run
    if not most:
        return "none, since every run is stored"
    where = f"one after another, on {cores} cores each" if cores > 1 else "one after another"
    if least == most:
        return f"{counted(most, 'new run')}, about {duration(most * seconds)} {where}"
    return (
        f"{least:,} to {most:,} new runs, {duration(least * seconds)} to {duration(most * seconds)} {where}. "
        "Adaptive solvers decide as they go"
    )


def _check_problem(
    subject: Subject, resumption: Resumption, work: Path, console: Terminal, draws: int
) -> None:
    model, began = subject.model, time.perf_counter()
    if isinstance(model, FolderModel):
        model.result_files = None  # These runs are not stored.
    with signals.interruptible():
        model.prepare(work)
    if (seconds := time.perf_counter() - began) > 0.1:
        console.print(f"  Prepared in {duration(seconds)}, which `pce run` does not repeat.")
    if isinstance(model, OpenFoamModel) and model.boxes:
        from harness.cli.morphing_check import check_morphing

        with signals.interruptible():
            check_morphing(model, _random_points(subject, draws), work / "morphing.png", console)
    medians = subject.space.medians()[None]
    if (nominal := _run(subject, medians)).failures:
        raise RunFailed(f"the nominal run failed: {nominal.failures[0]}")
    if nominal.unread:
        raise RunFailed(f"the nominal run lacks {next(iter(nominal.unread[0].values()))}")
    rows = [[f"  {name}", _described(values[0])] for name, values in nominal.values.items()]
    console.print(table(["  output", "at the inputs' medians"], rows))
    if isinstance(model, OpenFoamModel):
        from harness.cli.case_check import check_arrivals, compare_with_allrun

        if model.procedure.warm_start and not model.warm_starts:
            console.say("  Runs start cold, since a trial did not show a warm start to be harmless.")
        with signals.interruptible():
            compare_with_allrun(model, nominal, console)
            check_arrivals(model, console)
    seconds = _seconds_per_run(subject, nominal, console)
    console.print(f"  Time per run: {duration(seconds)}")
    console.say(f"  Cost: {_cost(resumption, subject, seconds)}.")


def check_study(study: Study, store: Store, console: Terminal, draws: int) -> None:
    """Prepare each model, run it at the inputs' medians, and print its outputs and the study's cost.

    `draws` is the number of random shapes to try in a morphing box. Raises `StudyFailed` if a model fails.
    """
    resumption = Resumption(study, store, Options())
    study = resumption.study
    cells = sum(map(len, resumption.groups.values()))
    console.say(f"{study.path} is valid, with {counted(cells, 'cell')}.")
    for notice in [
        *(line for line, changed in forecast(resumption) if changed),
        *dict.fromkeys(study.obstacles.values()),
    ]:
        console.warn(notice)
    errors = []
    with signals.handled():
        for subject in study.subjects.values():
            console.print(f"\n{subject.title}: {counted(subject.space.dimension, 'input')}", style="bold")
            try:
                _check_problem(subject, resumption, store.work(subject.work), console, draws)
            except (ModelError, RunFailed) as error:
                errors.append(f"{subject.title}: {error}")
            except signals.Interrupted:
                raise StudyFailed("the check was stopped") from None
            finally:
                release()
    if errors:
        raise StudyFailed("\n".join(errors))
