"""Sending a study to SLURM."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.errors import BadInput, StudyFailed
from harness.execution.forecast import forecast
from harness.execution.resume import Options, Resumption
from harness.slurm.scripts import Job, task_list, with_modules
from harness.storage.store import Journal, Store
from harness.study.reader import Study
from harness.study.slurm_section import SlurmSettings
from harness.wording import counted

DEFAULT_RANKS = 4
# -P keeps a problems.py or solvers.py in the working directory from hiding ours.
_PYTHON = (sys.executable, "-P", "-m")


def _run(command: Sequence[str], script: str = "") -> subprocess.CompletedProcess[str]:
    # A model whose import starts Open MPI sets variables behind `os.environ`, which would mislead the job.
    return subprocess.run(command, input=script, env=os.environ, errors="replace", capture_output=True)


def _slurm(*command: str, script: str = "") -> list[str]:
    """Run a SLURM command, and return the words that it prints."""
    try:
        done = _run(command, script)
    except FileNotFoundError:
        raise BadInput(
            f"there is no {command[0]} here. Run this on a cluster's login node, or use --print"
        ) from None
    if done.returncode:
        raise StudyFailed(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout.split()


def _sbatch(script: str, after: Sequence[str]) -> str:
    """Submit a script, to start once the jobs `after` have ended. Returns the job's id."""
    dependency = [f"--dependency=afterany:{':'.join(after)}"] if after else []
    # The job's id, and after a semicolon the cluster's name.
    return _slurm("sbatch", "--parsable", *dependency, script=script)[-1].partition(";")[0]


def _still_queued(sent: Path) -> list[str]:
    """The ids in the file `sent` whose jobs are still waiting or running."""
    if not sent.exists():
        return []
    queue = _slurm("squeue", "--me", "--all", "--noheader", "--format=%F")
    return [number for number in sent.read_text().split() if number in queue]


def _matching_srun(site: SlurmSettings) -> str:
    """The srun command for the MPI library that the job's modules give it.

    Finding out now reports a missing library before the job has waited in the queue.
    """
    done = _run(with_modules(site, [*_PYTHON, "harness.execution.backends.mpi"]))
    if done.returncode:
        raise BadInput(
            f"nothing was submitted, because the job could not start its ranks:\n{done.stderr.strip()}\n"
            "Name the MPI module with --module, or use --array N or --ranks 1, which need no MPI. "
            "Where only the compute nodes have it, give --launcher"
        )
    # A login shell may print a greeting first.
    return done.stdout.splitlines()[-1]


class Submission:
    """A study, ready to be sent to SLURM as one MPI job or as an array of shards.

    An array holds only the shards with cells left, so submitting again sends only what is missing.
    """

    def __init__(self, study: Study, store: Store, site: SlurmSettings, options: Options) -> None:
        self.store, self.resumption = store, Resumption(study, store, options)
        groups = list(self.resumption.groups)
        shards = min(site.array or 0, len(groups))
        self.left = set(self.resumption.left())
        # A spot check is a run too, so a problem whose cells are all done may need a task.
        unchecked = {check.match.entry.key for check in self.resumption.checks} - {
            one.problem for one in self.left
        }
        self.left |= {next(group for group in groups if group.problem == key) for key in unchecked}
        tasks = sorted({number % (shards or 1) for number, group in enumerate(groups) if group in self.left})
        ranks = site.ranks or (1 if shards else DEFAULT_RANKS)
        self.job = Job(
            str(study.path.absolute()),
            str(store.folder),
            site,
            [*_PYTHON, "harness"],
            site.launcher or (_matching_srun(site) if ranks > 1 else ""),
            ranks,
            f"{store.slurm}/",
            shards,
            tasks or range(shards),
            options.flags,
        )

    def send(self) -> Iterator[str]:
        """Submit the jobs, and yield the lines that tell the user what was submitted."""
        job, script, merge = self.job, self.job.run_script(), self.job.merge_script()
        yield from (line for line, _ in forecast(self.resumption))
        # Saved now, so that status and merge know the study even if no task ever starts.
        journal = Journal(self.store)
        self.resumption.record_study(job.shards or 1)
        journal.unsaved = self.resumption.fresh
        journal.save()
        if not self.left:
            self.store.merge()
            yield f"The study is complete, so nothing is submitted. Results are in {self.store.results}"
            return
        sent = Path(job.logs, "submitted")
        sent.parent.mkdir(exist_ok=True)
        # Two jobs at once would each pay for the same runs.
        earlier = _still_queued(sent)
        number = _sbatch(script, earlier)
        sent.write_text(" ".join([*earlier, number]))
        if job.shards:
            each = f", each on {job.ranks} ranks" if job.ranks > 1 else ""
            tasks = f"tasks {task_list(job.tasks)} of {counted(job.shards, 'shard')}"
            yield f"Submitted array {number}: {tasks}{each}."
            yield f"Submitted job {_sbatch(merge, [number])}, which merges them."
        else:
            yield f"Submitted job {number} on {counted(job.ranks, 'rank')}."
        if earlier:
            yield f"The study is in the queue already, so this starts when {' and '.join(earlier)} has ended."
        yield f"Logs go to {job.logs}. Follow it with: pce status {shlex.quote(job.out)}"
