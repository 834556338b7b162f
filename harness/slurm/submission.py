"""Sending a study to SLURM."""

import subprocess
import sys
from collections.abc import Iterator

from harness.errors import BadInput, StudyFailed
from harness.execution.mpi import matching_srun
from harness.execution.resume import Resumption
from harness.slurm.scripts import Job, task_list
from harness.storage.store import Journal, Store
from harness.study.reader import Study
from harness.study.slurm_table import SlurmSettings
from harness.unfinished import counted

DEFAULT_RANKS = 4


def _sbatch(script: str, *options: str) -> str:
    try:
        done = subprocess.run(
            ["sbatch", "--parsable", *options], input=script, text=True, capture_output=True
        )
    except FileNotFoundError:
        raise BadInput(
            "there is no sbatch here. Run this on a cluster's login node, or use --print"
        ) from None
    if done.returncode:
        raise StudyFailed(f"SLURM refused the job: {done.stderr.strip()}")
    # The job's id, and after a semicolon the cluster's name.
    return done.stdout.split()[-1].partition(";")[0]


class Submission:
    """An array holds only the shards with cells left, so submitting again sends only what is missing."""

    def __init__(self, study: Study, store: Store, site: SlurmSettings, retry_failed: bool) -> None:
        groups = list(study.plan.groups())
        shards = min(site.array or 0, len(groups))
        self.store, self.resumption = store, Resumption(study, store, (0, 1), retry_failed)
        self.left = self.resumption.left()
        tasks = sorted({number % (shards or 1) for number, group in enumerate(groups) if group in self.left})
        ranks = site.ranks or (1 if shards else DEFAULT_RANKS)
        self.job = Job(
            str(study.path.absolute()),
            str(store.folder),
            site,
            # -P keeps a problems.py or solvers.py in the working directory from hiding ours.
            [sys.executable, "-P", "-m", "harness"],
            site.launcher or (matching_srun() if ranks > 1 else ""),
            ranks,
            f"{store.folder / 'slurm'}/",
            shards,
            tasks or range(shards),
            retry_failed,
        )

    def send(self) -> Iterator[str]:
        """Submit, and say what was submitted."""
        job, script, merge = self.job, self.job.run_script(), self.job.merge_script()
        yield from self.resumption.notices
        # Saved now, so that status and merge know the study even if no task ever starts.
        journal = Journal(self.store)
        self.resumption.record_study(job.shards or 1)
        journal.unsaved = self.resumption.fresh
        journal.save()
        if not self.left:
            self.store.merge()
            yield f"The study is complete, so nothing is submitted. Results are in {self.store.results}"
            return
        (self.store.folder / "slurm").mkdir(exist_ok=True)
        number = _sbatch(script)
        if job.shards:
            each = f", each on {job.ranks} ranks" * (job.ranks > 1)
            tasks = f"tasks {task_list(job.tasks)} of {counted(job.shards, 'shard')}"
            yield f"Submitted array {number}: {tasks}{each}."
            yield f"Submitted job {_sbatch(merge, f'--dependency=afterany:{number}')}, which merges them."
        else:
            yield f"Submitted job {number} on {counted(job.ranks, 'rank')}."
        yield f"Logs go to {job.logs}. Follow it with: pce status {job.out}"
