"""A slice of experiments/proving_ground, with a case of each family."""

from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest


@pytest.mark.parametrize(("solver", "seeds"), [("auto", range(2, 12)), ("omp", range(28))])
def test_no_wrong_number_is_called_good_and_the_intervals_hold(solver, seeds, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "experiments/proving_ground")
    judging, models, trials = map(import_module, ("judging", "models", "trials"))
    records = (
        vars(case) | {"truth": models.truth(case.model, exponent=15), "answers": trials.answers(case, solver)}
        for case in map(trials.Case.of, seeds)
    )
    rows = pd.DataFrame(map(judging.judged, records))
    assert not rows["wrong"].any() and rows["good"].any()
    # At a true rate of 95%, three misses in ten have a chance of 1%.
    assert (rows[list(judging.STATISTICS)].mean() >= 0.8).all()
