"""A run that is paid for serves every later question that it can answer."""

import shutil
import zipfile

import numpy as np
import pytest
from counted_study import calls, counted_study
from shell_study import COMMAND, OMP, SUM, A, B

import harness
from harness.storage.store import Store
from support import TIMES, finish, pce, start, write

HUNDRED = OMP.replace("12", "100")
AUTO = '[[solver]]\nname = "auto"\nbudget = 30\n'
PRODUCT = 'model.outputs.product = { pattern = "product" }\n'
CURVE = 'model.outputs.height = { file = "curve.csv", column = "height", along = "time", at = [0.5, 2] }\n'


def test_renaming_adding_and_reordering_cost_the_one_checking_run(bench):
    bench.run(COMMAND + SUM + A + B, HUNDRED)
    total = SUM.replace("outputs.sum", "outputs.total")
    assert (
        bench.run(COMMAND + total + A + B, HUNDRED)["mean"]["total"] == pytest.approx(2) and bench.paid == 1
    )
    assert "output total is new" in bench.said and "Reused: 100 stored runs. To run: no new run" in bench.said
    table = bench.run(COMMAND + total + PRODUCT + CURVE + A + B, HUNDRED)
    assert bench.paid == 1 and table["mean"]["product"] == pytest.approx(0.5)
    assert table["mean"]["height"] == pytest.approx([0.5, 2]) and "height.time" in table.index
    table = bench.run(COMMAND + PRODUCT + CURVE.replace("s.height", "s.h") + B + A, HUNDRED)
    assert bench.paid == 1 and table["mean"]["h.time"] == pytest.approx([0.5, 2])
    assert table["sobol_first"]["product"] == pytest.approx({"b": 0.5, "a": 0.375})
    assert set(table["reused_runs"]) == {100}


@pytest.mark.parametrize("solver", [AUTO, '[[solver]]\nname = "sparse_grid"'])
def test_so_it_is_for_the_solvers_that_choose_their_points(bench, solver):
    bench.run(COMMAND + SUM + A + B, solver)
    table = bench.run(COMMAND + SUM + PRODUCT + B + A, solver)
    assert bench.paid == 1 and table["std"]["product"] == pytest.approx(6**-0.5)


@pytest.mark.parametrize(("keep", "paid"), [("", 12), ("model.keep = true\n", 1)])
def test_a_file_that_is_too_large_to_keep(bench, keep, paid):
    bench.script(1, 'yes "$1" | head -n 500 > large.txt')
    model = COMMAND + keep + "model.keep_megabytes = 0.002\n" + SUM
    bench.run(model + A + B)
    assert (
        max(
            sum(one.file_size for one in zipfile.ZipFile(path).infolist())
            for path in bench.results.rglob("*.zip")
        )
        < 2500
    )
    table = bench.run(model + 'model.outputs.a = { file = "large.txt", column = 1 }\n' + A + B)
    assert table["mean"]["a"] == pytest.approx(1) and bench.paid == paid


def test_a_new_output_is_never_read_from_a_trial_left_in_the_template(bench):
    (bench.folder / "case/curve.csv").write_text("time,height\n0,7\n2,7\n")
    (bench.folder / "case/old.txt").write_text("7")
    bench.run()
    table = bench.run(COMMAND + SUM + CURVE + 'model.outputs.old = { file = "old.txt" }\n' + A + B)
    assert table["mean"]["height"] == pytest.approx([0.5, 2]) and bench.paid == 1
    assert "solve.sh did not write it" in table["error"]["old"]


def test_a_misspelt_output_is_mended_without_running_again(bench):
    with pytest.raises(harness.StudyFailed, match="nothing matches the pattern 'summ'"):
        bench.run(COMMAND + SUM.replace('"sum"', '"summ"') + A + B)
    wasted = bench.paid
    assert bench.run(COMMAND + SUM + A + B)["failed_runs"]["sum"] == 0 and bench.paid == 1 + max(
        12 - wasted, 0
    )


def test_an_output_that_cannot_be_read_in_a_run_fails_alone(bench):
    bench.script(1, 'awk "BEGIN { if ($2 < 0.8) print \\"extra\\", $1 }"')
    table = bench.run(
        COMMAND + SUM + 'model.outputs.extra = { pattern = "extra" }\n' + A + B, OMP.replace("12", "32")
    )
    assert bench.paid == 32 and set(table["failed_runs"]) == {0} and "a run lacks output extra" in bench.said
    assert table["mean"].tolist() == pytest.approx([2, 1], abs=1e-4)


@pytest.mark.parametrize("solver", ["omp", "escape", "auto", "monte_carlo", "sparse_grid"])
@pytest.mark.parametrize(
    ("more", "told"),
    [
        ("{'rare': b} if b > 0.85 else {}", r"rare has no result: only \d+ of [\d,]+ runs gave it"),
        ("{'curve': [a] * int(2 + 5 * b)}", r"curve has no result: it has from \d to \d values"),
    ],
)
def test_a_rare_output_or_a_curve_of_varying_length_spares_the_others(tmp_path, solver, more, told):
    def run(more, out):
        model = f"import math\ndef model(a, b):\n    return {{'y': math.exp(a * b)}} | ({more})"
        problem = f'[[problem]]\nmodel.python = "model.py:model"\n{A}{B}[[solver]]\nname = "{solver}"\n'
        study = write(tmp_path, model=model, study=problem + "budget = 24" * (solver == "auto"))
        return harness.run(study, tmp_path / out).drop(columns=[*TIMES, "cell"])

    with pytest.warns(UserWarning, match=told):
        table = run(more, "with")
    columns = ["mean", "std", "runs", "failed_runs"]
    assert table[columns].iloc[0].tolist() == run("{}", "without")[columns].iloc[0].tolist()
    assert table["error"].notna().tolist() == [False, True]


def test_a_comment_costs_nothing_even_between_shards(tmp_path):
    study = counted_study(tmp_path, "seeds = 2")
    harness.run(study, shard=(0, 2))
    (model := tmp_path / "model.py").write_text(
        '"""A new docstring."""\n' + model.read_text() + "# And a comment."
    )
    harness.run(study, shard=(1, 2))
    assert pce("merge", tmp_path / "study.results").returncode == 0 and max(calls(tmp_path).values()) == 1


def test_the_merge_names_an_edit_between_shards_and_the_user_declares_it_harmless(bench):
    bench.write(top="seeds = 2")
    bench.run(shard=(0, 2))
    bench.script(1, "# A comment.")
    bench.run(shard=(1, 2))
    said = pce("merge", bench.results).stderr
    assert "1 of those ran before template file solve.sh changed" in said and "--runs-still-hold" in said
    assert len(bench.run(runs_still_hold=True)) == 2 and bench.paid == 1


def test_a_declaration_is_checked(bench):
    bench.run()
    bench.script(1, "# A comment.")
    assert bench.run(runs_still_hold=True)["mean"]["sum"] == pytest.approx(2) and bench.paid == 1
    bench.run(spot_check=False)
    assert bench.paid == 0
    bench.script(3)
    with pytest.raises(
        harness.StudyFailed, match=r"now sum is [\d.]+, and was [\d.]+, so the stored runs do not hold"
    ):
        bench.run(runs_still_hold=True)
    assert bench.paid == 2 and harness.load(bench.results).empty
    assert bench.run()["mean"]["sum"] == pytest.approx(4)


def test_a_function_that_renames_an_output(tmp_path):
    first = harness.run(study := counted_study(tmp_path, ""))
    (model := tmp_path / "model.py").write_text(model.read_text().replace('"lift"', '"uplift"'))
    before = calls(tmp_path).total()
    with pytest.warns(UserWarning, match="file model.py changed"):
        table = harness.run(study, runs_still_hold=True)
    assert set(table["output"]) == {"uplift", "drag"} and table["mean"].equals(first["mean"])
    assert harness.run(study)["mean"].equals(first["mean"]) and calls(tmp_path).total() == before + 1


def test_a_wider_input_adds_a_few_runs_and_the_result_says_what_it_rests_on(bench):
    bench.run(COMMAND + SUM + PRODUCT + A + B, HUNDRED + AUTO)
    table = bench.run(COMMAND + SUM + PRODUCT + A.replace("0.5", "0.6") + B, HUNDRED + AUTO)
    assert table["std"]["sum"].tolist() == pytest.approx([(0.36 + 1 / 3) ** 0.5] * 2)
    assert bench.paid < 25 and "input a changed" in bench.said and table["reused_runs"].min() >= 25
    assert pce("export", bench.results).returncode == 0
    assert "reused_from" in next(bench.results.rglob("runs.csv")).read_text()


def test_a_constant_made_uncertain(tmp_path):
    def run(c):
        model = "import math\ndef model(a, b, c=2):\n    open('calls', 'a').write('.')\n"
        model += "    return math.exp(a / 2) + b * c"
        study = write(
            tmp_path, model=model, study=f'[[problem]]\nmodel.python = "model.py:model"\n{A}{B}{c}\n{AUTO}'
        )
        (tmp_path / "calls").write_text("")
        return harness.run(study).iloc[0], len((tmp_path / "calls").read_text())

    run("")
    with pytest.warns(UserWarning, match="input c is new"):
        assert run("inputs.c = 2")[1] == 0
    with pytest.warns(UserWarning, match="input c changed"):
        found, paid = run('inputs.c = { distribution = "uniform", low = 1, high = 3 }')
    assert paid < 30 and found["reused_runs"] > 24
    assert found["mean"] == pytest.approx(np.exp(0.5 + 1 / 32) + 1, rel=1e-3)


def test_two_commands_at_once_pay_once(tmp_path):
    study = counted_study(tmp_path, "seeds = 2")
    both = [start("run", study, env={"RUN_SECONDS": "0.02"}) for _ in range(2)]
    assert [finish(one).returncode for one in both] == [0, 0] and max(calls(tmp_path).values()) == 1


def test_shards_share_their_validation_runs(tmp_path):
    study = counted_study(tmp_path, "seeds = 3\nvalidation = 20")
    shards = [start("run", study, "--shard", f"{i}/3", env={"RUN_SECONDS": "0.02"}) for i in range(3)]
    assert [finish(one).returncode for one in shards] == [0] * 3 and max(calls(tmp_path).values()) == 1
    assert harness.load(tmp_path / "study.results")["true_error"].notna().all()


def test_another_batch_size_pays_for_no_point_again(tmp_path):
    harness.run(counted_study(tmp_path, "", AUTO + "batch = [4, 5]"))
    harness.run(counted_study(tmp_path, "", AUTO + "batch = 6"))
    assert max(calls(tmp_path).values()) == 1


def test_after_a_retry_auto_gives_what_a_fresh_folder_gives(tmp_path, monkeypatch):
    model = """
    import math, os
    runs = []
    def model(a, b):
        runs.append(a)
        if len(runs) in (2, 8) and "LICENCE" not in os.environ:
            raise OSError("no licence")
        return math.exp(a * b)
    """
    study = write(tmp_path, model=model, study=f'[[problem]]\nmodel.python = "model.py:model"\n{A}{B}{AUTO}')
    assert harness.run(study)["failed_runs"][0] == 2
    monkeypatch.setenv("LICENCE", "1")
    retried = harness.run(study, retry_failed=True).drop(columns=list(TIMES))
    assert retried.equals(harness.run(study, tmp_path / "fresh").drop(columns=list(TIMES)))


@pytest.mark.parametrize(
    "form",
    [
        'model.environment.LICENCE_TOKEN = "{}"',
        "model.environment = {{ LM_PROJECT = '{}', THREADS = 2 }}",
        '[problem.model.Environment]\nSOLVER_KEY = """{}""" # {}',
    ],
)
def test_a_token_is_stored_nowhere_and_a_new_one_costs_no_runs(bench, form):
    bench.script(1, 'env | tee env.txt; awk "BEGIN { exit $2 > 0.8 }"')
    for token in ("hunter-4711", "hunter-4712"):
        bench.run(COMMAND + SUM + A + B + "model.keep = true\n" + form.format(token, token), spot_check=False)
    assert bench.paid == 0 and not bench.said
    done = pce("report", bench.results)
    assert "hunter" not in done.stdout + done.stderr
    for path in list(bench.results.rglob("*.zip")):
        shutil.unpack_archive(path, path.with_suffix(""))
    files = [path for path in bench.results.rglob("*") if path.is_file()]
    assert {"report.html", "results.h5", "env.txt"} <= {path.name for path in files}
    assert not [path for path in files if b"hunter" in path.read_bytes()]
    assert any(runs.failures for _, runs in Store(bench.results).read().all_runs())


def test_any_other_variable_is_part_of_the_model(bench):
    bench.script("$GAIN")
    for gain in (1, 3):
        table = bench.run(COMMAND + SUM + A + B + f"model.environment.GAIN = {gain}", spot_check=False)
    assert table["mean"]["sum"] == pytest.approx(4) and "variable GAIN changed" in bench.said
