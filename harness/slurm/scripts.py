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
    """sbatch reads quotes as a shell does, but a directive is one line, with no literal backslash."""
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
    """The command, in the shell and with the modules that a job would have."""
    script = _TEMPLATES.get_template("modules.sh.j2").render(site=site) + shlex.join(command)
    return ["bash", "-lc" if site.modules else "-c", script]


def task_list(tasks: Sequence[int]) -> str:
    """As --array takes it: 0-3,7."""
    runs = [[task for _, task in run] for _, run in groupby(enumerate(tasks), lambda pair: pair[1] - pair[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


@dataclass(frozen=True)
class Job:
    study: str
    out: str
    site: SlurmSettings
    pce: Sequence[str]
    launcher: str
    ranks: int
    logs: str
    """What the name of each log starts with."""
    shards: int = 0
    """Of an array; 0 for a single job."""
    tasks: Sequence[int] = ()
    retry_failed: bool = False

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
