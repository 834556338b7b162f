"""Programs that misbehave, and awkward folders."""

import os
import subprocess
from pathlib import Path

import pytest

from problems.external import leftovers, outputs
from problems.external.outputs import Output
from problems.model import RunFailed
from problems.tables import numbers
from problems.tables.numbers import Unreadable
from support import pce, records


def failure_of(shop, script, **table):
    """The message, and the folder that is kept."""
    with pytest.raises(RunFailed) as failure:
        shop.run(script, **table)
    assert not list(shop.scratch.iterdir())
    return str(failure.value), Path(str(failure.value).rpartition("is kept at ")[2])


@pytest.mark.parametrize(
    ("flood", "message"),
    [
        ("yes", "printed over 0.0002 GB"),
        ("yes >&2", "printed over 0.0002 GB"),
        ("mkdir deep; yes > deep/junk", "filled its folder with over 0.02 GB"),
    ],
)
def test_a_flood_is_ended_and_not_kept(shop, monkeypatch, flood, message):
    monkeypatch.setattr(leftovers, "KEPT_BYTES", 10**6)
    # Paced, so that the test writes little. The time-out would end it otherwise.
    script = f"yes() {{ while :; do command yes | head -c 2000000; sleep 0.1; done; }}; {flood}"
    reason, kept = failure_of(shop, script, disk_limit=0.02, timeout=30, keep=True)
    assert message in reason and "model.disk_limit" in reason
    assert sum(path.stat().st_size for path in kept.rglob("*")) < 10**6


def test_the_disk_limit_is_no_part_of_the_model(shop):
    assert shop.build(disk_limit=1).fingerprint() == shop.build().fingerprint()


def test_a_large_failed_folder_keeps_the_ends_of_its_files(shop, monkeypatch):
    monkeypatch.setattr(leftovers, "KEPT_BYTES", 10**6)
    (own := shop.folder / "mesh").write_bytes(b"x" * 3 * 10**6)
    script = f"ln {own} mesh; seq 300000 > big; seq 20000 > small; exit 1"
    reason, kept = failure_of(shop, script)
    assert "cut short" in reason and (kept / "big").read_text().endswith("\n300000\n")
    assert (kept / "big").stat().st_size < 70_000 and (kept / "small").read_text().startswith("1\n")
    assert own.stat().st_size == 3 * 10**6
    assert (failure_of(shop, script, keep=True)[1] / "big").read_text().startswith("1\n")


def test_of_a_huge_file_only_the_last_match_is_read(shop, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_BYTES", 1000)
    script = "echo first 3; yes 's = 7' | head -n 1000; echo s = $1"
    assert shop.run(script, outputs={"s": {"pattern": "s ="}}) == {"s": 1.5}
    assert "in the last" in failure_of(shop, script, outputs={"s": {"pattern": "first"}})[0]
    assert "smaller file" in failure_of(shop, script, outputs={"s": {"pattern": "s =", "take": "max"}})[0]


@pytest.mark.parametrize(
    ("text", "way"),
    [
        ("1\n" * 101, {"column": 1}),
        ("1 " * 101, {"take": "all"}),
        ("s 1 " * 101, {"pattern": "s", "take": "mean"}),
        (str([1] * 101).join(['{"s": ', "}"]), {"key": "s"}),
    ],
    ids=["lines", "words", "matches", "items"],
)
def test_too_many_values(monkeypatch, text, way):
    monkeypatch.setattr(numbers, "MAX_ITEMS", 100)
    with pytest.raises(Unreadable, match="over 100 "):
        Output(**way).parse(text)


@pytest.mark.parametrize(
    ("text", "way"),
    [
        ("t,s\n" + "x" * 200_000, {"column": "s"}),
        ("1" * 3_000_000, {"column": 1}),
        ("[" * 10**5, {"key": "s"}),
    ],
    ids=["cell", "line", "nesting"],
)
def test_text_without_end(text, way):
    with pytest.raises(Unreadable):
        Output(**way).parse(text)


def test_binary_output_is_named_and_does_not_reach_the_terminal(shop):
    reason, _ = failure_of(shop, r"printf '\033[2J\000\377 1'")
    assert "binary" in reason and reason.replace("\n", "").isprintable()


def test_a_crash_and_what_it_leaves(shop):
    reason, kept = failure_of(
        shop, "mkfifo pipe; mkdir locked; touch locked/a; chmod 0 locked; kill -SEGV $$"
    )
    assert "killed by SIGSEGV" in reason and (kept / "locked/a").exists()
    assert "could not be kept" in failure_of(shop, 'rm -r "$PWD"; exit 1')[0]


def test_a_read_only_template_among_spaces_and_accents(tmp_path):
    folder = tmp_path / "é tude [1]"
    pce("init", "command", folder)
    template = (folder / "case").rename(folder / "mon modèle")
    with (template / "solve.sh").open("a") as script:
        script.write("mkdir locked; touch locked/a; chmod a-w locked\n")
    study = folder / "study.toml"
    study.write_text(study.read_text().replace('"case"', '"mon modèle"\nmodel.scratch = "à part"'))
    subprocess.run(["chmod", "-R", "a-w", template], check=True)
    # Permissions bind root too once it gives up its capabilities.
    launcher = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    found = records(study, "--out", folder / "ré sultats", env={"LC_ALL": "C"}, launcher=launcher)
    assert [record["failed_runs"] for record in found] == [0, 0]
    assert not list((folder / "à part").iterdir())
