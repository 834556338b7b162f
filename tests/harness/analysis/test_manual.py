"""The Python examples of docs/analysis.md."""

import re

import matplotlib.pyplot as plt

import harness
from support import ROOT, write


def test_the_examples_on_the_demo(tmp_path, monkeypatch):
    """Without auto, which they do not name."""
    monkeypatch.chdir(tmp_path)
    parts = (ROOT / "experiments/demo.toml").read_text().split("[[solver]]")
    study = "[[solver]]".join(part for part in parts if '"auto"' not in part)
    harness.run(write(tmp_path, study=study), out="results/demo")
    found = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.S):
        exec(block, found)
    plt.close("all")
    low, high = found["result"].quantile([0.05, 0.95])
    assert low < 268 < high < 400 and (tmp_path / "report/report.html").is_file()
