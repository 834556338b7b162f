import subprocess
import sys
from typing import Literal

import numpy as np
import pytest

import harness
from harness.study.reader import read_study
from harness.study.settings import sweep
from problems.model import Settings
from support import ROOT, pce, records, write

BEAM = '[[problem]]\nname = "beam"\n'
MODEL = "def model(x): return x\ndef pair(width, load): return 1"


def own(distribution='distribution = "normal", mean = 0, std = 1', model='python = "model.py:model"'):
    return f'[[problem]]\nname = "part"\nmodel = {{ {model} }}\ninputs.x = {{ {distribution} }}\n'


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("seed = 3\n" + BEAM, "unknown key 'seed'. Did you mean 'seeds'"),
        ("seeds = 0\n" + BEAM, "seeds: should be greater than 0, not 0"),
        ("seeds = [1, -2]\n" + BEAM, "seeds.*not -2"),
        ("seeds = 1000000000000\n" + BEAM, "1,000,000,000,000 cells"),
        ('design = "sobel"\n' + BEAM, "Did you mean 'sobol'"),
        ("validation = true\n" + BEAM, "validation: expected a number"),
        ("", r"no \[\[problem\]\]"),
        ("[[problem]\n", "not valid TOML.*line 1"),
        ('[[problem]]\nname = "wingwieght"', "Did you mean 'wing_weight'"),
        (BEAM + "dimension = [10, 4]", r"\(beam\).dimension: should be greater than or equal to 5, not 4"),
        (BEAM + "dimensions = 10", "Did you mean 'dimension'"),
        (BEAM + "seeds = 3", "'seeds' belongs at the top of the file"),
        (BEAM + '[[solver]]\nname = "escpae"', "Did you mean 'escape'"),
        (
            BEAM + '[[solver]]\n[[solver]]\nname = "escape"\nb = 3',
            r"\[\[solver\]\] 2 \(escape\): unknown key 'b'",
        ),
        (BEAM + "[[solver]]\nname = 'omp'\nb = 3\nsamples = 50", "either b or samples"),
        (BEAM + "[[solver]]\nname = 'omp'\nb = []", "b: the list is empty"),
        (BEAM + "[[solver]]\nname = 'omp'\nb = nan", "b: should be a finite number"),
        (BEAM + "[[solver]]\nname = 'omp'\nb = 0.01", "a fit takes from 3"),
        (BEAM + "dimension = 100\n[[solver]]\nname = 'omp'\ndegree = 10", "46,897,636,623,981 terms"),
        (BEAM + '[slurm]\ntime = "2h"', "time must look like"),
        (own('distribution = "uniform", low = 2, high = 2'), r"inputs.x: low \(2\) must be less than high"),
        (own('distribution = "normal", mean = 0, std = 0'), "inputs.x.std: should be greater than 0"),
        (own('distribution = "normal", mean = 0'), "inputs.x: the key 'std' is missing"),
        (own('distribution = "normal", mean = 0, stdev = 1'), "Did you mean 'std'"),
        (own('distribution = "nromal"'), "Did you mean 'normal'"),
        (own('distributon = "normal"'), "Did you mean 'distribution'"),
        (own('distribution = "lognormal", mean = 5, sigma = 1'), "either mean and std, or mu and sigma"),
        (own('distribution = "t", df = -1'), "inputs.x: these parameters are outside"),
        (own('distribution = "exponential", rate = 1, high = -1'), "no probability between"),
        (own(model='pyton = "model.py:model"'), "Did you mean 'python'"),
        (own(model='python = "model.py"'), "must look like"),
        (own(model='python = "absent.py:model"'), "there is no file"),
        (own(model='python = "model.py:modle"'), "Did you mean 'model'"),
        (own(model='python = "model.py:pair"'), r"pair\(width, load\) does not take the inputs x"),
        (
            own(model='python = "broken.py:model"'),
            "broken.py, line 2 cannot be imported: ModuleNotFoundError",
        ),
        (own(model='python = "model.py:model", files = ["*.dat"]'), "nothing matches"),
        (
            own() + own('distribution = "normal", mean = 1, std = 1'),
            "two different problems are called 'part'",
        ),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(text, told, tmp_path):
    with pytest.raises(harness.BadInput, match=told):
        harness.run(write(tmp_path, study=text, model=MODEL, broken="\nimport not_there"))
    assert not (tmp_path / "study.results").exists()


@pytest.mark.parametrize(
    ("table", "mean", "std"),
    [
        ('"normal", mean = 2, std = 3', 2, 3),
        ('"normal", mean = 0, std = 1, low = 0', (2 / np.pi) ** 0.5, (1 - 2 / np.pi) ** 0.5),
        ('"uniform", low = 1, high = 4', 2.5, 0.75**0.5),
        ('"beta", alpha = 2, beta = 6, low = 1, high = 5', 2, 4 / 48**0.5),
        ('"gamma", shape = 4, scale = 3', 12, 6),
        ('"gamma", mean = 5, std = 2', 5, 2),
        ('"exponential", rate = 4', 0.25, 0.25),
        ('"lognormal", mean = 500, std = 270', 500, 270),
        ('"lognormal", mu = 6.0866672, sigma = 0.5058476', 500, 270),
        ('"loguniform", low = 1, high = 2', 1 / np.log(2), (1.5 / np.log(2) - np.log(2) ** -2) ** 0.5),
        ('"weibull", shape = 2, scale = 2', np.pi**0.5, (4 - np.pi) ** 0.5),
        ('"gumbel", mean = 7, std = 2', 7, 2),
        ('"triangular", low = 0, mode = 3, high = 6', 3, 1.5**0.5),
        ('"chi2", df = 8, loc = 1', 9, 4),
    ],
)
def test_each_distribution_has_its_moments(table, mean, std, tmp_path):
    text = own(f"distribution = {table}") + "[[solver]]\nname = 'omp'\ndegree = 10\nsamples = 2000"
    result = harness.run(write(tmp_path, study=text, model=MODEL)).iloc[0]
    assert (result["mean"], result["std"]) == pytest.approx((mean, std), rel=1e-4)


def test_letter_case_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    text = 'seeds = 2\ndesign = "lhs"\n' + own() + '[[solver]]\nname = "monte_carlo"\nsamples = 5\n'
    clean = read_study(write(tmp_path, study=text, model=MODEL)).plan
    for word, typed in {
        "seeds": "Seeds",
        "lhs": "LHS",
        "normal": "Normal",
        "std": "STD",
        "monte_carlo": "Monte Carlo",
        "[[solver]]": "[Solver]",
        "\n": "\r\n",
    }.items():
        text = text.replace(word, typed)
    (tmp_path / "study.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_study(tmp_path / "study.toml").plan == clean


def test_spelling_and_sweeps_see_through_type_aliases():
    type Rule = Literal["gauss", "clenshaw_curtis"]
    type Levels = list[int] | None

    class Grid(Settings):
        rule: Rule
        levels: Levels = None

    grids = sweep(Grid, {"Rule": ["Gauss", "Clenshaw-Curtis"], "levels": [1, 2]}, "grid")
    assert [(grid.rule, grid.levels) for grid in grids] == [("gauss", [1, 2]), ("clenshaw_curtis", [1, 2])]


def test_lists_make_a_cartesian_product_and_the_json_has_every_field(tmp_path):
    text = (
        BEAM
        + 'label = "[b]eam"\ndimension = [5, 7]\n'
        + '[[solver]]\nname = "omp"\ndegree = [1, 2]\nb = [3, 4]\n[[solver]]\nname = "monte_carlo"'
    )
    found = records(write(tmp_path, study="seeds = [4, 9]\n" + text))
    assert len({record["cell"] for record in found}) == len(found) == 2 * 2 * 5
    first, last = found[0], found[-1]
    expected = {
        "problem": "[b]eam",
        "solver": "omp",
        "seed": 4,
        "dimension": 5,
        "degree": 1,
        "b": 3,
        "runs": 15,
    }
    assert (
        first.items() >= (expected | {"output": "deflection", "failed_runs": 0, "true_error": None}).items()
    )
    assert list(first["sobol_first"]) == ["width", "height", "length", "modulus", "load"]
    assert [last["terms"], last["loo_error"], last["cv_error"], last["sobol_total"]["load"]] == [None] * 4
    assert "[b]eam dimension=7: deflection" in pce("run", tmp_path / "study.toml").stdout


def test_the_terminal_says_when_a_fit_is_poor(tmp_path):
    said = pce(
        "run", write(tmp_path, study='[[problem]]\nname = "ishigami"\n[[solver]]\nname = "omp"')
    ).stdout
    assert "cv_error" in said and "poor" in said and "do not rely" in said and "loo" not in said


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "absent.toml"],
        ["status", "."],
        ["merge", "."],
        ["run", ROOT / "experiments/demo.toml", "--shard", "2/2"],
    ],
)
def test_bad_input_has_exit_status_2_and_no_traceback(arguments, tmp_path):
    done = pce(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.startswith("error: ") and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["demo", "thesis_b", "thesis_m", "dimension"])
def test_the_experiments_are_valid(name):
    study = read_study(ROOT / "experiments" / f"{name}.toml")
    assert len(study.plan.groups()) > 1 and not study.obstacles


def test_list():
    said = pce("list").stdout
    assert all(
        word in said for word in ("wing_weight", "dimension=20", "escape", "m=2.0", "lognormal", "lhs")
    )


def test_help_imports_no_numerical_library():
    script = "import sys, harness.cli.application as cli; cli.application()\n"
    script += "print({'numpy', 'h5py', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
