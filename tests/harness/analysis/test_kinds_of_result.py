import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from report_support import Page, assert_tidy, run
from scipy import stats

import harness
from harness import figures
from harness.analysis import TABLES, Goal, analyse, table
from harness.figures.fields import SEGMENTS, outline
from harness.report import write_report
from harness.report.blocks import Chart
from support import pce

pytestmark = pytest.mark.xdist_group("field report")

PROBLEM = """
    [[problem]]
    name = "rod"
    model.python = "model.py:f"
    inputs.a = { distribution = "normal", mean = 0, std = 1 }
    inputs.b = { distribution = "normal", mean = 0, std = 1 }
"""
OMP = '[[solver]]\nname = "omp"\ndegree = 1\nsamples = 20\n'
SAMPLING = '[[solver]]\nname = "monte_carlo"\nsamples = 30\n'
# The mean of u averages to 0, so its error cannot be judged by that average.
MODEL = """
    import numpy as np
    t = np.linspace(0, 2, {})
    def f(a, b):
        return {{"$u": 9 * (t - 1) + a * t + b * t**2, "t": t, "flat": np.array([1.0, 3, 2])}}
"""
T = np.linspace(0, 2, 41)
MEAN, STD = 9 * (T - 1), np.hypot(T, T**2)


@pytest.fixture(scope="module")
def rod(tmp_path_factory):
    out = run(tmp_path_factory.mktemp("rod"), "seeds = 2\n" + PROBLEM + OMP + SAMPLING, MODEL.format(41))
    return analyse(out, reference="omp", goal=Goal(thresholds={"$u": (1.0,)}))


def test_the_tables_of_a_field_hold_its_closed_forms(rod):
    assert [case.output for case in rod.cases] == ["$u", "flat"]
    found = table(rod, "pointwise").query("output == '$u'")
    np.testing.assert_allclose(found[["position", "mean", "std"]].T, [T, MEAN, STD], atol=1e-9)
    np.testing.assert_allclose(found["q95"], MEAN + 1.645 * STD, atol=0.05)
    np.testing.assert_allclose(found["exceedance_1"][1:], stats.norm(MEAN[1:], STD[1:]).sf(1), atol=0.005)
    indices = table(rod, "pointwise_sobol").query("input == 'a'")
    np.testing.assert_allclose(indices["sobol_total"], [np.nan, *1 / (1 + T[1:] ** 2)])
    share = np.sum(T**2) / np.sum(STD**2)
    assert table(rod, "sobol").set_index("input")["sobol_first"]["a"] == pytest.approx(share)
    term = table(rod, "coefficients").set_index("term").loc["a"]
    assert [term["rms_coefficient"], term["variance_share"]] == pytest.approx([np.sqrt(np.mean(T**2)), share])
    runs = table(rod, "runs")
    np.testing.assert_allclose(runs["$u[40]"], 9 + 2 * runs["a"] + 4 * runs["b"])
    assert "t[0]" not in runs and table(rod, "distribution").empty


def test_the_errors_of_a_field_are_norms(rod):
    runs = table(rod, "runs").query("stream == 'sobol-1'").filter(like="$u[").to_numpy()
    row = rod.case(output="$u").rows.query("method == 'monte_carlo' and seed == 1").iloc[0]
    for name, found, true in (("mean", runs.mean(axis=0), MEAN), ("std", runs.std(axis=0, ddof=1), STD)):
        assert row[f"{name}_error"] == pytest.approx(np.linalg.norm(found - true) / np.linalg.norm(true))


def test_the_page_of_a_field_says_nothing_of_one_number(rod, tmp_path):
    report = write_report(rod, tmp_path, figure_files=False)
    page = Page(report.page)
    assert {"-9.00 to 9.00", "at t = 2"} <= set(
        page.pieces
    ) and "1 of the 41 components did not vary" in page.text
    assert not any(words in page.text for words in ("density", "Skewness", "reference is mean", "rod: t"))
    assert {"t", "std of $u", "total Sobol index", "5% to 95% of runs"} <= page.figure_texts()
    for chart in (block for blocks in report.sections.values() for block in blocks):
        if isinstance(chart, Chart) and chart.name.endswith(("field", "held out", "Sobol", "moments")):
            assert_tidy(chart)
    with pytest.raises(harness.BadInput, match="no one density"):
        figures.plot_density(Figure().subplots(), rod.cases[0])


def test_monte_carlo_on_a_long_field_has_moments_in_a_light_page(tmp_path):
    analysis = analyse(run(tmp_path, PROBLEM + SAMPLING, MODEL.format(20_000)))
    path = write_report(analysis, tmp_path, figure_files=False).page
    page, found = Page(path), table(analysis, "pointwise").query("output == '$u'")
    assert page.sections == ["The answer", "Distribution", "Provenance"] and "quantile" not in page.text
    assert "mean ± std" in page.figure_texts() and path.stat().st_size < 500_000
    assert len(found) == 20_000 and "q05" not in found and (found["std_low"] < found["std"])[1:].all()


@given(st.integers(1, 5000), st.integers(0, 100), st.sampled_from([1, -1]))
def test_an_outline_is_short_and_keeps_every_extreme(size, seed, direction):
    rng = np.random.default_rng(seed)
    x, y = direction * np.cumsum(rng.lognormal(0, 2, size)), rng.standard_cauchy(size)
    few_x, few_y = outline(x, y)
    assert len(few_x) == len(few_y) <= 2 * SEGMENTS and (direction * np.diff(few_x) >= 0).all()
    assert (few_x[0], few_x[-1], few_y.min(), few_y.max()) == (x[0], x[-1], y.min(), y.max())


def test_correlated_inputs_have_no_sobol_indices(tmp_path):
    model = 'import numpy as np\ndef f(a, b):\n    return {"y": a + b, "u": np.array([a, a + b, 1])}'
    study = "seeds = 2\n" + PROBLEM + "correlation.a.b = 0.8\n" + OMP + OMP.replace("omp", "lars")
    analysis = analyse(run(tmp_path, study, model), reference="lars", goal=Goal(error="sobol_error"))
    page = Page(write_report(analysis, tmp_path, figure_files=False).page)
    everything = " ".join([page.text, *page.figure_texts()])
    assert "Sobol" not in everything and "interaction" not in everything
    assert "a (90% and 10%)" in page.text and {"Pearson", "0.8"} <= set(page.pieces)
    tables = {name: table(analysis, name) for name in TABLES}
    assert not any("sobol_" in found.to_csv() for found in tables.values()) and tables["sobol"].empty
    assert "variance_share" not in tables["coefficients"]
    of_sum = tables["kucherenko"].query("output == 'y'")
    np.testing.assert_allclose(of_sum[["kucherenko_first", "kucherenko_total"]], [[0.9, 0.1]] * 4, atol=1e-3)
    of_b = tables["pointwise_kucherenko"].query("input == 'b'")
    np.testing.assert_allclose(of_b["kucherenko_first"], [0.64, 0.9, np.nan], atol=1e-3)


def test_the_report_of_a_table_gives_its_notes_once_and_speaks_of_no_seed(tmp_path):
    rows = [f"{a},{2 * a},{a * a if a < 0.9 else ''}" for a in np.linspace(0, 1, 30)]
    (tmp_path / "runs.csv").write_text("\n".join(["a,y,z", *rows]))
    (tmp_path / "in.toml").write_text('inputs.a = { distribution = "uniform", low = 0, high = 1 }')
    done = pce("fit", "runs.csv", "--inputs", "in.toml", "--solver", "omp", "--no-report", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = Page(write_report(analyse(tmp_path / "runs.results"), tmp_path, figure_files=False).page)
    assert page.text.count("3 of 30 rows") == 1 and "The inputs file" in page.pieces
    assert "seed" not in page.text.lower() and "study file" not in page.text.lower()


def test_an_input_of_many_samples_is_shown_briefly(tmp_path):
    (tmp_path / "c.csv").write_text("\n".join(["c", *map(str, np.linspace(1, 2, 5000))]))
    study = PROBLEM + 'inputs.c = { distribution = "samples", file = "c.csv", column = "c" }\n' + OMP
    out = run(tmp_path, study, "def f(a, b, c):\n    return a + b + c")
    page = Page(write_report(analyse(out), out, figure_files=False).page)
    assert "5,000 values from 1 to 2" in page.pieces and len(page.text) < 15_000
