"""The studies that `pce init` writes, which are the folders in `starters`."""

from pathlib import Path

from harness.errors import BadInput
from harness.study.settings import choose

STARTERS = Path(__file__).with_name("starters")


def write_starter(kind: str, folder: Path, case: Path | None = None) -> list[Path]:
    """Copy a starter study into a folder, and return its files. If any of them exists, nothing is written."""
    source = STARTERS / choose(kind, sorted(path.name for path in STARTERS.iterdir()), "kind", "pce init")
    files = {
        folder / path.relative_to(source): path.read_bytes()
        for path in sorted(source.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    if case:
        from harness.cli.case_study import case_study

        if source.name != "openfoam":
            raise BadInput("--case goes with `pce init openfoam`")
        files = {folder / "study.toml": case_study(case, folder).encode()}
    try:
        if taken := [path for path in files if path.exists() or path.is_symlink()]:
            raise BadInput(
                f"{taken[0]} exists, so nothing was written. Name a new folder: pce init {kind} DIR"
            )
        for path, contents in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o777 if contents.startswith(b"#!") else 0o666)
            path.write_bytes(contents)
    except OSError as error:
        raise BadInput(f"cannot write {error.filename or folder}: {error.strerror}") from None
    return list(files)
