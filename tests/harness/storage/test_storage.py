import json
import re
import shutil

import h5py
import numpy as np
import pytest
from counted_study import counted_study
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.storage import hdf5
from harness.storage.records import Records, StreamId
from harness.storage.run_log import open_log, recover
from harness.storage.runs import Runs
from harness.storage.store import Journal, Store
from support import ROOT, write

STREAM = StreamId("problem", "sobol-0")


def run(index, failure=None):
    values = {} if failure else {"y": np.array([index / 2])}
    return Runs(
        np.array([index]), np.full((1, 2), index), values, np.ones(1), {index: failure} if failure else {}
    )


def test_the_documented_example_reads_a_file_with_plain_h5py(tmp_path, monkeypatch):
    table = harness.run(counted_study(tmp_path))
    monkeypatch.chdir(tmp_path)
    found = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/hdf5.md").read_text(), re.S)[1], found)
    first = table[table["cell"] == found["cell"]].iloc[0]
    assert found["mean"] == first["mean"] and found["std"] == pytest.approx(first["std"])
    assert found["multi_indices"].shape == (first["terms"], 3)
    (a, b, c), good = found["x"].T, np.isfinite(found["y"])
    assert found["y"][good] == pytest.approx((np.exp(0.3 * a) + a * b + 0.1 * c)[good])
    with h5py.File("study.results/results.h5") as file:
        assert file["studies/text"].asstr()[-1] == (tmp_path / "study.toml").read_text()
        assert json.loads(file["studies/versions"][-1])["numpy"] == np.__version__


def test_a_file_of_format_version_1_opens_whole(tmp_path):
    shutil.copy(ROOT / "tests/harness/storage/format_1.h5", tmp_path / "results.h5")
    table, records = harness.load(tmp_path), Store(tmp_path).read()
    omp, monte_carlo = table.to_dict("records")
    assert (omp["mean"], omp["std"], omp["terms"]) == pytest.approx((1, 5**0.5, 3))
    assert omp["sobol_first"] == pytest.approx({"x1": 0.8, "x2": 0.2}) and monte_carlo["runs"] == 131072
    assert sorted(len(runs) for _, runs in records.all_runs()) == [4, 10] and len(records.blocks) == 1


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.none() | st.text(min_size=1).filter(str.isprintable)), min_size=1
    )
)
def test_runs_survive_any_order_of_saving_and_a_success_beats_a_failure(tmp_path_factory, attempts):
    store = Store(tmp_path_factory.mktemp("store"))
    journal = Journal(store)
    for index, failure in attempts:
        journal.unsaved.add_runs(STREAM, run(index, failure))
        journal.save()
    runs = store.read().runs_of(STREAM)
    succeeded = {index for index, failure in attempts if not failure}
    assert runs.index.tolist() == runs.x[:, 0].tolist() == sorted({index for index, _ in attempts})
    assert set(runs.successes().index) == succeeded and set(runs.failures.items()) <= set(attempts)


def test_a_long_study_keeps_few_files(tmp_path):
    journal = Journal(Store(tmp_path))
    for index in range(100):
        journal.unsaved.add_runs(STREAM, run(index, "bad \0 bytes \udcff" if index == 5 else None))
        journal.save()
    assert len(list(tmp_path.rglob("*.h5"))) < 10
    assert len(Store(tmp_path).read().runs_of(STREAM)) == 100


def test_a_slow_merge_cannot_undo_a_later_one(tmp_path, monkeypatch):
    store, encode = Store(tmp_path), hdf5.encode
    journal = Journal(store)

    def save(index):
        journal.unsaved.add_runs(STREAM, run(index))
        journal.save()

    def overtaken(records, with_contents):
        monkeypatch.setattr(hdf5, "encode", encode)
        save(1)
        store.merge()
        return encode(records)

    save(0)
    monkeypatch.setattr(hdf5, "encode", overtaken)
    store.merge()
    assert store.read().runs_of(STREAM).index.tolist() == [0, 1]


def test_a_log_cut_at_any_byte_gives_whole_runs(tmp_path):
    with open_log(tmp_path / "log") as log:
        log.started(STREAM, 4, 9)
        for index in (4, 5):
            log.succeeded(index, np.array([0.1 + 0.2]), {"y": 1e22 / index}, 1.0, {})
    whole = (tmp_path / "log").read_bytes()
    for size in range(len(whole)):
        (tmp_path / "log").write_bytes(whole[:size])
        runs = recover(tmp_path / "log").records.runs_of(STREAM)
        assert runs is None or (runs.values["y"].tolist(), runs.x[0, 0]) == (
            (1e22 / runs.index).tolist(),
            0.1 + 0.2,
        )
    assert len(runs) == 2 and recover(tmp_path / "log").unfinished == {STREAM: [range(4, 9)]}


@pytest.mark.parametrize(
    ("kind", "told"), [("cut", "damaged"), ("foreign", "other program"), ("newer", "Upgrade")]
)
def test_a_file_that_we_cannot_read_is_named_and_left_alone(kind, told, tmp_path):
    path = tmp_path / "results.h5"
    image = bytes(hdf5.encode(Records()))
    path.write_bytes(image[:500] if kind == "cut" else image)
    if kind != "cut":
        with h5py.File(path, "r+") as file:
            file.attrs.update({"format": "theirs"} if kind == "foreign" else {"format_version": 99})
    before = path.read_bytes()
    with pytest.raises(harness.BadInput, match=f"results.h5 .*{told}"):
        harness.run(write(tmp_path, study='[[problem]]\nname = "toy_linear"'), tmp_path)
    assert path.read_bytes() == before
