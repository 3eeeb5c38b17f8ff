"""A real Slurm with one node and two made-up GPUs, private to the tests and on loopback."""

import os
import re
import shutil
import socket
import stat
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from standins import wait_until

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000 Gres=gpu:h100:1,gpu:a100-80gb:1
PartitionName=general Nodes=ALL Default=YES
PartitionName=accelerated Nodes=ALL
"""
GRES = """\
Name=gpu Type=h100 File={folder}/gpu0 Flags=nvidia_gpu_env
Name=gpu Type=a100-80gb File={folder}/gpu1 Flags=nvidia_gpu_env
"""
WRAPPERS = {
    # The executor drops SLURM_CONF before it calls srun.
    "srun": 'SLURM_CONF={folder}/slurm.conf exec {srun} "$@"',
    # Stand-in for the accounting database, in which the executor looks an account up.
    "sacctmgr": "echo physics",
    # Stand-in for a site's modules.
    "module": '[ "$2" != absent ] && echo "${{SLURM_JOB_ID:-login}} $*" >> modules.txt',
}


class Cluster:
    def __init__(self, folder, login_node):
        path = f"{folder}/bin{os.pathsep}{login_node['PATH']}"
        self.environment = login_node | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}

    def ask(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout

    def jobs_from(self, work_folder):
        """Slurm's own record of each job that was submitted there."""
        lines = self.ask("scontrol", "--oneliner", "--details", "show", "job").splitlines()
        records = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines]
        return [record for record in records if record.get("WorkDir") == str(work_folder.path)]


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


def lay_out(folder):
    host = socket.gethostname().split(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder, ports=free_ports()))
    (folder / "gres.conf").write_text(GRES.format(folder=folder))
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o400)
    for name in ("state", "spool", "bin"):
        (folder / name).mkdir()
    for name in ("gpu0", "gpu1"):
        os.mknod(folder / name, stat.S_IFCHR | 0o666, Path(os.devnull).stat().st_rdev)
    for name, line in WRAPPERS.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{line.format(folder=folder, srun=shutil.which('srun'))}\n")
        (folder / "bin" / name).chmod(0o755)


@pytest.fixture(scope="session")
def cluster(gpu_machine):
    """Its environment is the login node's, where no GPU is visible. Slurm makes one visible in a job."""
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs root, and Slurm and munge installed")
    with ExitStack() as stack:
        # Not under pytest's folder, whose name is too long for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        lay_out(folder)
        cluster = Cluster(folder, gpu_machine | {"CUDA_VISIBLE_DEVICES": ""})

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, env=cluster.environment))
            stack.callback(daemon.terminate)

        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log"))
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
        wait_until((folder / "munge.sock").exists, 60)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: "idle" in cluster.ask("sinfo", "--noheader", "--format=%T").split(), 60)
        yield cluster
        cluster.ask("scancel", "--user=root")
        wait_until(lambda: not cluster.ask("squeue", "--noheader"), 60)
