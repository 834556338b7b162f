from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SLOW = {
    line for line in Path(__file__).with_name("slow.txt").read_text().splitlines() if line.startswith("test_")
}


def pytest_itemcollected(item):
    if item.name in SLOW or item.originalname in SLOW:
        item.add_marker(pytest.mark.slow)
