"""The names that `harness` exports."""

import subprocess
import sys

import harness


def test_every_export_can_be_imported_and_completed():
    assert [getattr(harness, name).__name__ for name in harness.__all__] == harness.__all__
    assert not hasattr(harness, "propogate")


def test_listing_the_exports_loads_no_numerical_library():
    code = "import sys, harness; assert {*harness.__all__} <= {*dir(harness)} and 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
