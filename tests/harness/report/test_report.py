import csv
import io
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from report_support import Page, assert_tidy, run
from scipy import stats

import harness
from harness import figures
from harness.analysis import analyse
from harness.analysis.spreadsheet import write_csv
from harness.cli.application import application
from harness.figures.style import SOLVER_LOOKS, plain
from harness.report import write_report
from harness.report.blocks import Chart
from harness.report.page import SECTIONS
from harness.report.words import rounded_to
from solvers.catalog import SOLVERS
from support import pce

pytestmark = pytest.mark.xdist_group("report")

NAMES = ("<b>x</b>", "$a_{", "=1+1", "_$x^$")
ODD_STUDY = """
    seeds = 3
    [[problem]]
    name = "<b>x</b>"
    model.python = "model.py:f"
    inputs."$a_{" = { distribution = "uniform", low = -1, high = 1 }
    inputs."=1+1" = { distribution = "normal", mean = 0, std = 1 }
    inputs.index = { distribution = "normal", mean = 0, std = 1 }
    [[solver]]
    name = "omp"
    label = "_$x^$"
    samples = 60
"""
ODD_MODEL = """
    def f(**inputs):
        a, b, _ = inputs.values()
        if a > 0.8:
            raise ValueError("<script>diverged</script>")
        return {"@out": 3 * b - 10}
"""
SWEEP = """
    seeds = 3
    validation = 200
    [[problem]]
    name = "beam"
    dimension = [6, 50]
    [[solver]]
    name = "omp"
    b = [1, 2, 3]
    [[solver]]
    name = "escape"
    [[solver]]
    name = "monte_carlo"
"""


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    return run(tmp_path_factory.mktemp("odd"), ODD_STUDY, ODD_MODEL)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return analyse(run(tmp_path_factory.mktemp("sweep"), SWEEP))


def test_the_command_writes_one_page_in_which_names_stay_text(odd):
    done = pce("report", odd, "--threshold", "@out=-7", "--weight", "2", "--title", "<i>t</i>")
    assert (done.returncode, done.stderr) == (0, "")
    assert "<b>x</b>: @out" in done.stdout
    page = Page(odd / "report.html")
    assert page.sections == [
        "The answer",
        "Distribution",
        "Sensitivities",
        "Comparisons",
        "Failures",
        "Provenance",
    ]
    assert all(name in page.text for name in (*NAMES, "<script>diverged</script>", "<i>t</i>"))
    assert not {"b", "i", "script", "link"} & set(page.tags)
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert {"$a_{", "=1+1", "@out", "_$x^$ samples=60"} <= page.figure_texts()
    assert "cluster at high values of $a_{" in page.text
    # The output is N(−10, 3): one in six is above −7, and μ + 2σ is −4.
    assert {"16%", "-4.00"} <= set(page.pieces)
    files = {path.name: path.read_bytes()[:4] for path in (odd / "figures").iterdir()}
    assert sorted(files.values()) == [b"%PDF"] * page.tags.count("img") + [b"\x89PNG"] * page.tags.count(
        "img"
    )


def test_the_export_holds_every_run_exactly_and_no_formula(odd):
    assert pce("export", odd).returncode == 0
    cells = [
        cell
        for path in (odd / "export").iterdir()
        for row in csv.reader(path.open(encoding="utf-8"))
        for cell in row
    ]
    assert {"'=1+1", "'@out", "$a_{", "<b>x</b>"} <= set(cells)
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    runs = pd.read_csv(
        odd / "export/runs.csv", converters={"'=1+1": float, "'@out": lambda text: float(text or "nan")}
    )
    good = runs[runs["failure"].isna()]
    assert len(good) == 180 and (good["'@out"] == 3 * good["'=1+1"] - 10).all()
    assert (runs.drop(good.index)["$a_{"] > 0.8).all() and runs["index_"].max() >= 60
    shape = pd.read_csv(odd / "export/distribution.csv").query("statistic == 'quantile'")
    np.testing.assert_allclose(shape["value"], stats.norm(-10, 3).ppf(shape["at"]), atol=0.01)
    assert "_$x^$ samples=60" in pce("export", odd, "--show", "medians").stdout


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("=+-@\t\r\n '\",;a1$\\{_", min_size=1))
def test_any_text_survives_as_one_harmless_cell_and_as_a_label(text):
    file = io.StringIO(newline="")
    write_csv(pd.DataFrame({text: [text], "number": [-1.5]}), file)
    heading, row = csv.reader(io.StringIO(file.getvalue(), newline=""))
    assert heading[0] == row[0] and row[0] in (text, f"'{text}") and row[1] == "-1.5"
    assert not row[0].lstrip().startswith(("=", "+", "-", "@"))
    label = Figure().text(0, 0, plain(text))
    assert label._preprocess_math(label.get_text())[1] is False


def test_every_figure_is_labelled_filled_and_free_of_overlaps(sweep):
    blocks = [block for section in SECTIONS for block in section.blocks(sweep)]
    charts = [block for block in blocks if isinstance(block, Chart) and "dimension=6" not in block.name]
    assert len(charts) == 9
    for chart in charts:
        assert_tidy(chart)


def test_figures_draw_the_stored_numbers_in_the_solvers_colours(sweep):
    case, ax = sweep.case("beam dimension=6"), Figure().subplots()
    figures.plot_convergence(ax, case, "std")
    lines = {line.get_label(): line for line in ax.lines}
    omp = case.rows.query("method == 'omp'").groupby("runs")["std"]
    np.testing.assert_allclose(lines["omp, by b"].get_xydata(), omp.median().reset_index())
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(omp.quantile(0.9).max())
    assert lines["escape"].get_color() == SOLVER_LOOKS["escape"][0]
    assert lines["reference"].get_ydata()[0] == 0.00260981

    figures.plot_cost_by_dimension(ax := Figure().subplots(), sweep.cases)
    # The thesis' full basis at D = 50 has 1,326 terms.
    assert ax.lines[0].get_xydata()[-1].tolist() == [50, 3 * 1326]
    assert ax.lines[1].get_xydata().tolist() == [[6, 12], [50, 100]]


def test_each_solver_has_a_colour_and_a_marker_of_its_own():
    assert all(len(set(part)) == len(SOLVERS) for part in zip(*map(SOLVER_LOOKS.get, SOLVERS), strict=True))


@pytest.mark.parametrize(
    ("study", "sections", "words"),
    [
        ('[[solver]]\nname = "monte_carlo"', [], "95% interval"),
        ('[[solver]]\nname = "omp"\nsamples = 30', [], "no better than the mean"),
        ('[[solver]]\nname = "ols"', ["Distribution", "Sensitivities"], "Do not rely on its std"),
    ],
)
def test_one_cell_gives_only_the_sections_that_it_supports(tmp_path, study, sections, words):
    problem = """
        [[problem]]
        model.python = "model.py:f"
        inputs.a = { distribution = "uniform", low = 0, high = 1 }
    """
    out = run(tmp_path, problem + study, "import math\ndef f(a):\n    return math.sin(1e6 * a * a)")
    page = Page(write_report(analyse(out), out, figure_files=False).page)
    assert page.sections == ["The answer", *sections, "Provenance"] and words in page.text
    assert "did not vary" not in page.text


def test_an_unfinished_study_says_so_and_an_old_reports_figures_go(tmp_path):
    study = 'seeds = 2\n[[problem]]\nname = ["toy_linear", "toy_quadratic"]'
    out = run(tmp_path, study, shard=(0, 4))
    first = write_report(analyse(out), out)
    assert "no result yet for 3 of its 4 cells" in (text := Page(first.page).text)
    assert "no answer for toy_quadratic" in text
    (out / "figures/mine.png").touch()
    write_report(analyse(out, problems=["toy_quadratic"]), out)
    assert first.figures and [path.name for path in (out / "figures").iterdir()] == ["mine.png"]


def test_a_long_sweep_of_problems_is_listed_whole_and_detailed_once(tmp_path):
    study = f'[[problem]]\nname = "beam"\ndimension = {list(range(5, 15))}\n[[solver]]\nname = "omp"'
    out = run(tmp_path, study)
    page = Page(write_report(analyse(out), out, figure_files=False).page)
    assert all(f"beam dimension={dimension}: deflection" in page.pieces for dimension in range(5, 15))
    assert page.tags.count("article") == 1 and "details 1 of these 10" in page.text


def test_a_study_whose_every_run_fails_still_has_a_report(tmp_path):
    with pytest.raises(harness.StudyFailed):
        run(tmp_path, ODD_STUDY, "def f(**inputs):\n    raise OSError('no licence')")
    page = Page(write_report(analyse(tmp_path / "out"), tmp_path).page)
    assert page.sections == ["The answer", "Failures", "Provenance"] and "no licence" in page.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--tolerance", "2"], "such as 0.02 or 2%"),
        (["report", "--threshold", "high"], "--threshold must look like"),
        (["export", "--show", "median"], "Did you mean 'medians'"),
        (["export", "--out", __file__], "it is a file"),
        (["report", "nowhere"], "holds no results"),
    ],
)
def test_bad_options_are_refused(odd, arguments, message):
    with pytest.raises(harness.BadInput, match=message):
        application()([*arguments, str(odd)], standalone_mode=False)


def test_an_export_does_not_load_matplotlib():
    code = "import sys, harness.analysis.spreadsheet; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((3.7, 0.012), "3.700"),
        ((1e9 + 0.123, 0.5), "1.00000000012e9"),
        ((7.36362e-7, 1e-9), "7.364e-7"),
        ((-6e-17, 1e-17, 1.3), "0"),
        ((12345.6, 400), "12,350"),
        ((2.5, math.nan), "2.5"),
    ],
)
def test_a_number_has_the_digits_that_its_uncertainty_allows(arguments, text):
    assert rounded_to(*arguments) == text
