"""Tables as pandas, SALib and Dakota write them, tables without declared inputs, and `auto` by hand."""

import io
import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import harness
from harness.user_data.design import Sample
from harness.user_data.fitting import read_runs
from harness.user_data.inputs import InputsFile
from harness.user_data.next_round import next_round
from harness.user_data.proposed_inputs import proposed_inputs
from problems.tables import read_table
from support import pce

INPUTS = """
inputs.a = { distribution = "uniform", low = 0, high = 1 }
inputs.b = { distribution = "normal", mean = 0, std = 1 }
"""
X = np.column_stack(
    [(unit := stats.qmc.LatinHypercube(2, rng=0).random(20))[:, 0], stats.norm.ppf(unit[:, 1])]
)
Y = X @ [2, 3]


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "inputs.toml").write_text(INPUTS)
    return tmp_path / "inputs.toml"


def assert_read(runs, name):
    assert (
        list(runs.runs.values) == [name]
        and runs.runs.x == pytest.approx(X)
        and runs.runs.values[name] == pytest.approx(Y)
    )


@pytest.mark.parametrize("columns", [(), ("a", "b", "y")])
@pytest.mark.parametrize("how", [{}, {"index": False}, {"sep": ";", "decimal": ","}, "xlsx"], ids=str)
def test_pandas_default_header(inputs, how, columns):
    frame, path = (
        pd.DataFrame(np.column_stack([X, Y])),
        inputs.with_name("runs.xlsx" if how == "xlsx" else "runs.csv"),
    )
    frame.to_excel(path) if how == "xlsx" else frame.to_csv(path, **how)
    assert_read(read_runs(path, inputs, columns=columns), "y")


def test_inputs_and_outputs_in_two_files(inputs):
    first, second = inputs.with_name("X.txt"), inputs.with_name("Y.txt")
    np.savetxt(first, X)
    np.savetxt(second, Y)
    (row,) = json.loads(pce("fit", first, second, "--inputs", inputs, "--solver", "ols", "--json").stdout)
    assert (row["output"], row["mean"], row["std"] ** 2) == ("y", pytest.approx(1), pytest.approx(9 + 1 / 3))
    np.savetxt(second, Y[1:])
    with pytest.raises(harness.BadInput, match=r"X.txt has 20 rows, and .*Y.txt has 19"):
        read_runs(first, inputs, second=second)
    # With run numbers, the order does not matter.
    pd.DataFrame({"run": range(20), "b": X[:, 1], "a": X[:, 0]}).to_csv(first, index=False)
    pd.DataFrame({"run": range(20), "drag": Y})[::-1].to_csv(second, index=False)
    assert_read(read_runs(first, inputs, second=second), "drag")


def test_dakotas_bookkeeping_columns(inputs):
    rows = [
        f"{3 * n * n + 1} NO_ID {a!r} {b!r} {y!r}"
        for n, (a, b, y) in enumerate(np.column_stack([X, Y]).tolist())
    ]
    (path := inputs.with_name("chain.dat")).write_text(
        "\n".join(["%mcmc_id interface a b response_fn_1", *rows])
    )
    assert_read(read_runs(path, inputs), "response_fn_1")


def test_words_that_could_pass_for_totals_or_gaps(inputs):
    inputs.write_text(
        INPUTS + 'inputs.limiter = { distribution = "discrete", values = ["none", "min", "max"] }\n'
        'derived.twice = "2 * y"'
    )
    words = np.resize(["max", "none", "min"], 20)
    pd.DataFrame({"limiter": words, "a": X[:, 0], "b": X[:, 1], "y": Y}).to_csv(
        path := inputs.with_name("runs.csv"), index=False
    )
    runs = read_runs(path, inputs)
    assert runs.space.decoded(runs.runs.x)[2] == words.tolist() and runs.runs.values[
        "twice"
    ] == pytest.approx(2 * Y)


def test_distributions_are_proposed_from_the_columns(tmp_path):
    rng, count = np.random.default_rng(0), 300
    u = rng.normal(size=(4, count))
    frame = pd.DataFrame(
        {
            "run": range(count),
            "width (mm)": rng.uniform(10, 20, count),
            "load": 5 + u[0],
            "linked": 0.8 * u[0] + 0.6 * u[1],
            "modulus": np.exp(u[2] / 2),
            "twin": u[3] + 8 * (rng.random(count) < 0.5),
            "blades": rng.choice([3, 4], count),
            "steel": rng.choice(["S235", "S355"], count),
            "g": 9.81,
        }
    )
    frame["y"] = frame["width (mm)"] + frame["blades"] + (frame["steel"] == "S355")
    frame.to_csv(path := tmp_path / "runs.csv", index=False)
    done = pce("fit", path, "--solver", "omp", "--no-report")
    found = tomllib.loads((proposal := tmp_path / "runs.inputs.toml").read_text())
    kinds = {name: one["distribution"] for name, one in found["inputs"].items() if name != "g"}
    assert list(kinds.values()) == [
        "uniform",
        "normal",
        "normal",
        "lognormal",
        "samples",
        "discrete",
        "discrete",
    ]
    assert (
        found["inputs"]["g"] == 9.81
        and found["inputs"]["width"]["unit"] == "mm"
        and "these are assumed" in done.stdout
    )
    assert found["correlation"]["spearman"] == {"load": {"linked": pytest.approx(0.79, abs=0.06)}}
    assert harness.load(tmp_path / "runs.results")["std"].tolist() == pytest.approx(
        [(100 / 12 + 0.5) ** 0.5], rel=0.02
    )
    proposal.write_text(proposal.read_text() + "# Mine.\n")
    assert (
        "those of" in pce("fit", path, "--solver", "omp", "--no-report").stdout
        and "Mine" in proposal.read_text()
    )


def test_a_slip_in_a_column_of_numbers_is_named_and_not_taken_for_a_word(tmp_path):
    (path := tmp_path / "runs.csv").write_text(
        "a,y\n" + "".join(f"{n % 3}.5,{n * n}\n" for n in range(20)) + "l.5,3\n"
    )
    with pytest.raises(harness.BadInput, match="line 22, column a"):
        proposed_inputs(read_table(path), ())


def test_three_rounds_by_hand(inputs):
    file, path, table = InputsFile.read(inputs), inputs.with_name("runs.csv"), pd.DataFrame()
    for _ in range(3):
        sample = Sample.of(file, file.declared()[1], 10, None, None)
        text, _ = next_round(sample, read_table(path) if len(table) else None, ["y"])
        table = pd.concat([table, pd.read_csv(io.StringIO("".join(text)))])
        table["y"] = np.exp(table["a"] * table["b"] / 2)
        table.round(6).to_csv(path, index=False)
    assert table["run"].tolist() == list(range(1, 31)) and not table.duplicated(["a", "b"]).any()
    assert table["picked"].value_counts().to_dict() == {"chosen": 20, "drawn": 10}
    done = pce("fit", path, "--inputs", inputs, "--json")
    (row,) = json.loads(done.stdout)
    truth = integrate.quad(lambda a: np.exp(a * a / 8), 0, 1)[0]
    assert row["mean_low"] < truth < row["mean_high"] < row["mean_low"] + 2e-3 and not done.stderr
    assert len(pce("sample", inputs, "-n", 5, "--auto", "--extend", path).stdout.splitlines()) == 6
