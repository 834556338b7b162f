"""Batch scripts. `python -m harness.slurm.scripts FOLDER` writes the examples that are kept in slurm/."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.errors import BadInput
from harness.study.slurm_section import SlurmSettings


def _directive(text: str) -> str:
    """Text quoted for an #SBATCH line, which takes a shell's quotes but no backslash or line break."""
    if not text.isprintable() or "\\" in text:
        raise BadInput(f"SLURM cannot take {text!r}: it has a backslash or a control character")
    return shlex.quote(text)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(directive=_directive, command=shlex.join, words=shlex.split)


def with_modules(site: SlurmSettings, command: Sequence[str]) -> list[str]:
    """The command, wrapped so that it runs in the shell and with the modules that a job would have."""
    script = _TEMPLATES.get_template("modules.sh.j2").render(site=site) + shlex.join(command)
    return ["bash", "-lc" if site.modules else "-c", script]


def task_list(tasks: Sequence[int]) -> str:
    """Ascending task numbers as sbatch's --array takes them, as in "0-3,7"."""
    spans = [[task for _, task in span] for _, span in groupby(enumerate(tasks), lambda x: x[1] - x[0])]
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


@dataclass(frozen=True)
class Job:
    """The values that fill the templates of a study's batch scripts."""

    study: str
    out: str
    site: SlurmSettings
    pce: Sequence[str]
    """The command that starts `pce`."""
    launcher: str
    ranks: int
    logs: str
    """What the name of each log starts with."""
    shards: int = 0
    """The number of shards of an array, or 0 for a single job."""
    tasks: Sequence[int] = ()
    """The shards to submit."""
    flags: Sequence[str] = ()
    """Further options of `pce run`."""

    def _render(self, template: str) -> str:
        drain = self.site.drain_seconds
        values = {
            "name": f"pce-{Path(self.study).stem}",
            "tasks": task_list(self.tasks),
            "logs": self.logs.replace("%", "%%"),
            "patience": drain - min(30, drain // 2),
        }
        return _TEMPLATES.get_template(template).render(vars(self) | values)

    def run_script(self) -> str:
        return self._render("run.sh.j2")

    def merge_script(self) -> str:
        return self._render("merge.sh.j2")


def examples() -> dict[str, str]:
    """The example scripts, by file name."""
    common = "study.toml", "study.results", SlurmSettings(time="04:00:00"), ["pce"], "srun --mpi=pmi2"
    array = Job(*common, ranks=1, logs="slurm-", shards=10, tasks=range(10))
    return {
        "mpi.sbatch": Job(*common, ranks=32, logs="slurm-").run_script(),
        "array.sbatch": array.run_script(),
        "merge.sbatch": array.merge_script(),
    }


if __name__ == "__main__":
    for name, script in examples().items():
        Path(sys.argv[1], name).write_text(script)
