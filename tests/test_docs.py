"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

import harness
from harness.study.reader import read_study
from support import ROOT, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/python-models.md", "docs/fields.md"])
def test_the_study_of_a_python_model(page, tmp_path):
    table = harness.run(write(tmp_path, model=blocks(page, "python")[0], study=blocks(page, "toml")[0]))
    assert len(table) > 0 and (table["verdict"] != "poor").all()


def test_the_study_file_page(tmp_path):
    text = blocks("docs/study-file.md", "toml")[0] + blocks("docs/clusters.md", "toml")[0]
    study = read_study(write(tmp_path, study=text))
    assert len(list(study.plan.cells())) == 18 and study.slurm.partition == "compute"


def test_the_python_page():
    found = {}
    exec(blocks("docs/python.md", "python")[0], found)
    assert found["result"].predict([[1.0, 0.5]]) == pytest.approx([1.5])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
