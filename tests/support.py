"""Helpers for running the product as a user does."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
ENVIRONMENT = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
TIMES = ("fit_seconds", "model_seconds")


def require(condition, reason):
    """Skip without an outside program, unless PCE_TESTS_REQUIRE_ALL says that it must be there."""
    if not condition:
        (pytest.fail if os.environ.get("PCE_TESTS_REQUIRE_ALL") else pytest.skip)(reason)


def mpirun(ranks):
    return [str(BIN / "mpirun"), "-n", str(ranks)]


def start(*arguments, cwd=None, launcher=(), env=None):
    """Start `pce` in a process group of its own."""
    return subprocess.Popen(
        [*launcher, str(BIN / "pce"), *map(str, arguments)],
        cwd=cwd,
        env={**ENVIRONMENT, **(env or {})},
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def finish(process, timeout=240):
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, 9)
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def pce(*arguments, timeout=240, **options):
    return finish(start(*arguments, **options), timeout)


def records(*arguments, status=0, **options):
    """The records of `pce run --json`."""
    done = pce("run", *arguments, "--json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def _same(one, other, close):
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key], close) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_same(*pair, close) for pair in zip(one, other, strict=True))
    if isinstance(one, float) and isinstance(other, float):
        return one == pytest.approx(other, **close)
    return one == other


def assert_same(found, expected):
    """The same records, to rounding and apart from the times."""
    assert len(found) == len(expected) > 0
    for one, other in zip(found, expected, strict=True):
        assert one.keys() == other.keys()
        # auto solves with covariances whose condition reaches 1e13, which magnifies rounding.
        close = {"rel": 1e-5, "abs": 1e-6} if one["method"] == "auto" else {"rel": 1e-9, "abs": 1e-12}
        for key in one.keys() - set(TIMES):
            assert _same(one[key], other[key], close), (key, one[key], other[key])


def write(folder, **files):
    """Write `study="..."` as study.toml, and any other name as a Python module."""
    for name, text in files.items():
        (folder / (f"{name}.toml" if name == "study" else f"{name}.py")).write_text(textwrap.dedent(text))
    return folder / "study.toml"


def wait_for(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
