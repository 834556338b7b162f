"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest

import harness
from harness.study.reader import read_study
from problems.catalog import BUILT_IN
from solvers.catalog import SOLVERS
from support import ROOT, pce, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/python-models.md", "docs/fields.md"])
def test_the_study_of_a_python_model(page, tmp_path):
    table = harness.run(write(tmp_path, model=blocks(page, "python")[0], study=blocks(page, "toml")[0]))
    assert len(table) > 0 and (table["verdict"] != "poor").all()


def test_getting_started(tmp_path):
    page = "docs/getting-started.md"
    write(tmp_path, model=blocks(page, "python")[0], study=blocks(page, "toml")[0])
    for line in "".join(blocks(page, "sh")).splitlines():
        done = pce(*shlex.split(line)[1:], cwd=tmp_path)
        assert done.returncode == 0 and done.stdout + done.stderr, (line, done.stderr)
    assert set(harness.load(tmp_path / "study.results")["verdict"]) == {"good"}
    assert (tmp_path / "study.results" / "report.html").is_file()


def test_adding_a_solver_and_a_problem(tmp_path, monkeypatch):
    screening, product = blocks("docs/extending.md", "python")
    text = '[[problem]]\nname = "product"\n[[solver]]\nname = "screening"\nkeep = [1, 5]\nsamples = 30'
    study = write(tmp_path, screening=screening, product=product, study=text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(SOLVERS, "screening", "screening:Screening")
    monkeypatch.setitem(BUILT_IN, "product", "product:Product")
    table = harness.run(study)
    assert table["terms"][0] == 2 and table["std"][1] == pytest.approx((7 / 9) ** 0.5)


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
