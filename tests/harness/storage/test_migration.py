"""Files of format version 1, as release 0.1.0 wrote them from the study beside them."""

import shutil
import warnings

import h5py
import pytest

import harness
from harness.storage import store
from harness.storage.store import Store
from support import ROOT, pce

OLD = ROOT / "tests/harness/storage/format_1"


@pytest.fixture
def study(tmp_path):
    shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)
    (tmp_path / "study.results").mkdir()
    shutil.move(tmp_path / "results.h5", tmp_path / "study.results")
    return tmp_path / "study.toml"


def points(study):
    runs = Store(study.with_suffix(".results")).read().all_runs()
    return {tuple(x) for _, one in runs for x in one.x}


def test_it_opens_reports_and_extends_without_paying_again(study):
    results, before = study.with_suffix(".results"), points(study)
    assert harness.load(results)["runs"].tolist() == [12, 20, 15, 23]
    assert pce("report", results).returncode == 0 and "s3cr3t" not in (results / "report.html").read_text()
    study.write_text(study.read_text().replace("s3cr3t-4711", "renewed-4712"))
    table = harness.run(study)
    assert table["mean"].tolist() == pytest.approx([1.046, 1.046, 1, 1], abs=0.05) and points(study) == before
    with h5py.File(results / "results.h5") as file:
        assert file.attrs["format_version"] == 2
    assert b"s3cr3t" not in (results / "results.h5").read_bytes()
    study.write_text(study.read_text().replace("outputs.twice", "outputs.double").replace("= 12", "= 16"))
    with pytest.warns(UserWarning, match="output double is new"):
        harness.run(study)
    assert before <= points(study) and len(points(study) - before) <= 10


def test_the_folders_that_it_kept_give_further_outputs(study):
    study.write_text(
        study.read_text().replace("inputs.x", 'model.outputs.square = { pattern = "square" }\ninputs.x')
    )
    for stream, runs in Store(results := study.with_suffix(".results")).read().all_runs():
        for index, (x, *others) in zip(runs.index, runs.x.tolist(), strict=True):
            if not others:
                (folder := results / f"work/{stream.problem}/kept/{stream.name}-{index}").mkdir(parents=True)
                (folder / "run.stdout").write_text(f"square {x * x!r}")
    with warnings.catch_warnings(action="ignore"):
        table = harness.run(study).query("output == 'square' and solver == 'omp'").iloc[0]
    assert table["mean"] == pytest.approx(1 / 3) and table["reused_runs"] == table["runs"]


@pytest.mark.parametrize("moment", range(3))
def test_a_kill_at_any_write_of_the_migration_loses_nothing(study, moment, monkeypatch):
    study.write_text(
        study.read_text().partition('[[problem]]\nname = "program"')[0] + '[[solver]]\nname = "omp"'
    )
    before, publish, writes = points(study), store._publish, iter(range(100))

    def killed(draft, contents, path):
        if next(writes) == moment or (moment == 2 and path.name == "results.h5"):
            draft.write(contents[: len(contents) // 2])
            monkeypatch.setattr(store, "_publish", lambda *_: exit())
            raise SystemExit
        publish(draft, contents, path)

    monkeypatch.setattr(store, "_publish", killed)
    with pytest.raises(SystemExit):
        harness.run(study)
    monkeypatch.undo()
    assert points(study) == before
    assert harness.run(study)["error"].isna().all() and points(study) == before


def test_a_saved_surrogate():
    result = harness.load_surrogate(OLD / "surrogate.h5")
    assert (result.std, *result.predict([[1, 2]])) == pytest.approx((6**0.5, 7))
