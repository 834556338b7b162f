import math
from dataclasses import replace

import numpy as np
import pytest

import harness
from harness.analysis import TABLES, Goal, analyse, table
from harness.analysis.robustness import compare
from harness.report import write_report
from harness.storage.records import FAILED
from harness.storage.store import Journal, Store
from support import write

CUBIC = """
    def f(a, b):
        return a + 2 * b + 0.3 * a**3
"""
CUBIC_STD = math.sqrt(1.9**2 + 4 + 0.09 * 6)
OWN_PROBLEM = """
    [[problem]]
    name = "own"
    model.python = "model.py:f"
    inputs.a = { distribution = "normal", mean = 0, std = 1 }
    inputs.b = { distribution = "normal", mean = 0, std = 1 }
"""


def run(folder, study, model=CUBIC, **options):
    folder.mkdir(exist_ok=True)
    harness.run(write(folder, study=study, model=model), out=folder / "out", **options)
    return folder / "out"


@pytest.fixture(scope="module")
def ishigami(tmp_path_factory):
    study = """
        seeds = 8
        validation = 300
        [[problem]]
        name = "ishigami"
        [[solver]]
        name = "omp"
        degree = 8
        samples = [120, 15, 40]
        [[solver]]
        name = "monte_carlo"
        samples = 40
    """
    return run(tmp_path_factory.mktemp("ishigami"), study)


def test_errors_are_relative_to_the_closed_form(ishigami):
    found, stored = table(analyse(ishigami), "results"), harness.load(ishigami)
    std = math.sqrt(49 / 8 + 0.1 * math.pi**4 / 5 + 0.01 * math.pi**8 / 18 + 0.5)
    assert found["cell"].tolist() == stored["cell"].tolist()
    np.testing.assert_allclose(found["mean_error"], abs(stored["mean"] / 3.5 - 1), atol=1e-12)
    np.testing.assert_allclose(found["std_error"], abs(stored["std"] / std - 1), atol=1e-12)
    first, total = (np.array([*stored[name][0].values()]) for name in ("sobol_first", "sobol_total"))
    gaps = np.r_[first - [0.313905, 0.442411, 0], total - [0.557589, 0.442411, 0.243684]]
    assert found["sobol_error"][0] == pytest.approx(abs(gaps).max(), abs=1e-6)


def test_the_tables_across_seeds_follow_from_the_cells(ishigami):
    analysis = analyse(ishigami, goal=Goal(tolerance=0.02, confidence=0.6))
    errors = table(analysis, "results").pivot(index="seed", columns="setting", values="moment_error")
    spread = table(analysis, "spread").query("quantity == 'moment_error'").set_index("setting")
    assert spread["median"].to_dict() == pytest.approx(errors.median().to_dict())
    assert spread["worst"].to_dict() == errors.max().to_dict()
    shares = (errors <= 0.02).mean()
    assert table(analysis, "chances").set_index("setting")["chance"].to_dict() == shares.to_dict()

    few, many = "omp samples=15 degree=8", "omp samples=120 degree=8"
    best, unmet = table(analysis, "cheapest").to_dict("records")
    assert best["runs"] == min(n for n in (15, 40, 120) if shares[f"omp samples={n} degree=8"] >= 0.6)
    assert best["confirmed"] == many and unmet["closest"] == "monte_carlo samples=40"
    pair = compare(analysis.case(), many, few)
    assert (pair["win_rate"], pair["p_value"]) == (1, 2 / 2**8)
    assert pair["ratio"] == pytest.approx((errors[many] / errors[few]).median())


def test_a_stored_result_predicts_and_has_the_distribution_of_the_model(ishigami):
    result = analyse(ishigami).case("ishigami", "y").result()
    assert result.runs == 120 and result.cv_error < 0.01
    assert result.predict([1, 1, 1]) == pytest.approx(1.1 * math.sin(1) + 7 * math.sin(1) ** 2, abs=0.2)
    assert (result.skewness, result.kurtosis) == pytest.approx((0, 3.5072), abs=0.1)


def test_a_zero_mean_is_judged_in_stds_against_a_much_dearer_solver(tmp_path):
    solvers = '[[solver]]\nname = "ols"\ndegree = 3\nsamples = 60\n[[solver]]\nname = "omp"\ndegree = 1'
    analysis = analyse(run(tmp_path, "seeds = 2" + OWN_PROBLEM + solvers))
    reference = table(analysis, "references").iloc[0]
    assert (reference["mean"], reference["std"]) == pytest.approx((0, CUBIC_STD), abs=1e-12)
    assert reference["mean_error_unit"] == "std"
    rows = table(analysis, "results").set_index("solver")
    assert rows.loc["ols", "mean_error"].isna().all()
    np.testing.assert_allclose(rows.loc["omp", "mean_error"], abs(rows.loc["omp", "mean"]) / CUBIC_STD)


def test_a_solver_of_like_cost_is_a_reference_only_when_named(tmp_path):
    solvers = '[[solver]]\nsamples = 100\n[[solver]]\nname = "monte_carlo"\nsamples = 400'
    out = run(tmp_path, 'seeds = 4\ndesign = "random"' + OWN_PROBLEM + solvers)
    assert analyse(out).case().reference is None and analyse(out).case().criterion == "cv_error"
    reference = analyse(out, reference="monte_carlo").case().reference
    assert reference.mean_se == pytest.approx(CUBIC_STD / math.sqrt(1600), rel=0.1)
    assert abs(reference.std - CUBIC_STD) < 3 * reference.std_se < 0.15 * CUBIC_STD


def test_monte_carlo_is_no_reference_for_an_expansion_where_runs_fail(tmp_path):
    model = "def f(a, b):\n    return a + 2 * b if a < 1 else float('nan')"
    solvers = '[[solver]]\n[[solver]]\nname = "monte_carlo"\nsamples = 300'
    out = run(tmp_path, OWN_PROBLEM + solvers, model)
    assert analyse(out).case().reference is None
    assert analyse(out, reference="monte_carlo").case().reference_mixes_regions
    first, second = table(analyse(out), "failures").to_dict("records")
    assert (first["input"], first["where"], second["clustered"]) == ("a", "high values", False)
    assert first["lowest_failed"] == pytest.approx(1, abs=0.05)


def test_a_failed_cell_misses_the_tolerance_and_one_not_yet_run_is_not_counted(tmp_path):
    known = (
        f"reference.y = {{ mean = 0, std = {CUBIC_STD} }}\n[[solver]]\nname = 'omp'\ndegree = 3\nsamples = 40"
    )
    out = run(tmp_path, "seeds = 8" + OWN_PROBLEM + known, shard=(0, 2))
    journal, one = Journal(Store(out)), next(iter(Store(out).read().results.values()))
    journal.unsaved.add_result(
        replace(one, revision=9, state=FAILED, error="too many runs failed", outputs=())
    )
    journal.save()
    analysis = analyse(out)
    chance = table(analysis, "chances").iloc[0]
    assert (chance["chance"], chance["seeds"], analysis.sources[0].waiting) == (0.75, 4, 4)
    assert table(analysis, "spread").set_index("quantity").loc["std_error", "worst"] == math.inf
    assert "On 1 of 4 seeds the fit is poor or failed" in write_report(
        analysis, out, None, False
    ).page.read_text("utf-8")


def test_folders_join_and_problems_of_one_name_stay_apart(ishigami, tmp_path):
    other = run(tmp_path, '[[problem]]\nname = ["ishigami", "toy_linear"]')
    analysis = analyse(ishigami, other, ishigami / "results.h5")
    assert [case.problem.title for case in analysis.cases] == ["ishigami", "ishigami (study 2)", "toy_linear"]
    empty = {"failures", "groups", "kucherenko", "pointwise", "pointwise_sobol", "pointwise_kucherenko"}
    assert {name for name in TABLES if table(analysis, name).empty} == empty
    assert len(analyse(ishigami, other, problems=["toy_linear"]).cases) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "mote_carlo"}, "Did you mean 'monte_carlo'"),
        ({"problems": ["beam"]}, "unknown problem 'beam'"),
        ({"outputs": ["z"]}, "unknown output 'z'"),
        ({"goal": Goal(thresholds={"z": (1,)})}, "not one of the outputs"),
        ({"goal": Goal(error="sobol_error"), "reference": "monte_carlo"}, "takes a reference"),
    ],
)
def test_a_wrong_name_is_refused(ishigami, options, message):
    with pytest.raises(harness.BadInput, match=message):
        analyse(ishigami, **options)
