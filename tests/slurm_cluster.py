"""A real single-node SLURM, in a network namespace of its own so that it can reach nothing else."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import ENVIRONMENT, require, wait_for

PROGRAMS = ("sbatch", "slurmctld", "slurmd", "munged", "unshare", "nsenter", "ip")
SETTINGS = """\
ClusterName=test
FirstJobId={first_job}
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
ReturnToService=2
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=4000
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""
# With one address, SLURM's name lookup fails.
NETWORK = "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo up && exec cat"


class Cluster:
    def __init__(self, namespace, configuration):
        self.launcher = ["nsenter", f"--net=/proc/{namespace}/ns/net", "env", f"SLURM_CONF={configuration}"]

    def __call__(self, *command, **options):
        command = [*self.launcher, *map(str, command)]
        return subprocess.run(
            command, env=ENVIRONMENT, text=True, capture_output=True, timeout=120, **options
        )

    def field(self, job, name):
        return re.search(rf"\b{name}=(\S+)", self("scontrol", "show", "job", job).stdout)[1]

    def wait(self):
        wait_for(lambda: not self("squeue", "--noheader").stdout.strip(), timeout=200)


@contextmanager
def running_cluster():
    missing = [name for name in PROGRAMS if not shutil.which(name)]
    require(not missing, f"no {', '.join(missing)}: install slurm-wlm, munge and iproute2")
    require(os.geteuid() == 0, "starting a private SLURM takes root")
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, **options))
            stack.callback(process.terminate)
            return process

        # Short, because a socket's path is limited to about 100 characters.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        folder.chmod(0o755)
        holder = start("unshare", "--net", "sh", "-c", NETWORK, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        require(holder.stdout.readline() == b"up\n", "a network namespace cannot be made here")
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        host = socket.gethostname().partition(".")[0]
        # Job numbers of its own, because MPICH hangs on the shared memory of a killed job of the same number.
        first_job = 1 + time.time_ns() // 10**7 % 60_000_000
        (folder / "slurm.conf").write_text(SETTINGS.format(host=host, folder=folder, first_job=first_job))
        cluster = Cluster(holder.pid, folder / "slurm.conf")
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        paths = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]
        start(*cluster.launcher, "munged", "--foreground", "--force", *paths)
        wait_for((folder / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            start(*cluster.launcher, daemon, "-D", stdout=subprocess.DEVNULL)
        wait_for(lambda: "idle" in cluster("sinfo", "--noheader", "--format=%T").stdout.split())
        try:
            yield cluster
        finally:
            cluster("scancel", "--me")
            cluster.wait()
