import os

import pytest

from problems.model import ModelError
from problems.openfoam import installation
from problems.openfoam.installation import VARIABLE, find_installation


def test_without_openfoam_it_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path))
    with pytest.raises(ModelError, match=f"{VARIABLE}: .* holds no OpenFOAM.*conda-forge"):
        find_installation()
    monkeypatch.delenv(VARIABLE)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(installation, "_USUAL_PLACES", ())
    with pytest.raises(ModelError, match=r"not found.*apt install openfoam"):
        find_installation()


def test_it_is_found_on_the_path(openfoam, monkeypatch):
    expected = find_installation()
    monkeypatch.setenv("PATH", expected.environment(os.environ)["PATH"])
    monkeypatch.delenv(VARIABLE, raising=False)
    assert find_installation().programs == expected.programs


def test_a_build_is_loaded_through_its_bashrc(channel, tmp_path):
    real = find_installation()
    (project := tmp_path / "a $(build)'s folder/etc").mkdir(parents=True)
    (project / "bashrc").write_text(
        f'[ $# = 0 ] || return\necho hello\nexport PATH={real.programs}:"$PATH"\n'
        f"export WM_PROJECT_DIR={real.environment(os.environ)['WM_PROJECT_DIR']}\n"
    )
    model = channel.prepared(installation=str(project.parent), warm_start=False)
    assert model.run(channel.nominal, "a")["drop"] == pytest.approx(0.12, rel=0.1)
