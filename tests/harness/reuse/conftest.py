import pytest
from shell_study import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
