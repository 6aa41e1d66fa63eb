"""A real Slurm cluster of three nodes for one test, in a network namespace with only loopback."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

NODES = ("n1", "n2", "n3")
PROGRAMS = ("slurmctld", "slurmd", "srun", "sinfo", "munged", "mungekey", "ip", "unshare",
            "nsenter")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def settings(folder):
    """Without cgroups or accounting, and with nodes that differ only by their ports."""
    lines = {"ClusterName": "test", "SlurmctldHost": "localhost(127.0.0.1)", "SlurmUser": "root",
             "AuthInfo": f"socket={folder}/munge.socket", "StateSaveLocation": f"{folder}/state",
             "SlurmctldPidFile": f"{folder}/controller.pid", "SlurmdPidFile": f"{folder}/%n.pid",
             "SlurmdSpoolDir": f"{folder}/%n", "ProctrackType": "proctrack/pgid",
             "TaskPlugin": "task/none", "MpiDefault": "none", "SelectType": "select/cons_tres",
             "SlurmdParameters": "config_overrides"}
    return "".join([*(f"{key}={value}\n" for key, value in lines.items()),
                    *(f"NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 "
                      f"Port={7001 + index}\n" for index, node in enumerate(NODES)),
                    "PartitionName=test Nodes=ALL Default=YES\n"])


class Cluster(contextlib.ExitStack):
    """Raises SkipTest, with the reason, where it cannot start. Closing it stops the daemons."""

    def start(self):
        self.env = {name: value for name, value in os.environ.items() if "SLURM" not in name}
        self.env["PATH"] += ":/usr/sbin:/sbin"
        missing = [name for name in PROGRAMS if not shutil.which(name, path=self.env["PATH"])]
        if missing:
            raise unittest.SkipTest(f"Slurm cannot start without {', '.join(missing)}")
        if os.geteuid() != 0:
            raise unittest.SkipTest("Slurm's daemons need root")
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self.make_network()
        self.start_daemons()

    def daemon(self, name, *command, **options):
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        process = self.enter_context(subprocess.Popen(
            command, env=self.env, stderr=log, **{"stdout": log, **options}))
        self.callback(process.kill)
        return process

    def make_network(self):
        """Slurm resolves no address unless there is a second one."""
        holder = self.daemon(
            "network", "unshare", "--net", "sh", "-c",
            "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec cat",
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if holder.stdout.readline() != b"up\n":
            raise unittest.SkipTest(f"no network namespace for Slurm: {self.logs()}")
        self.inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]

    def start_daemons(self):
        folder = self.folder
        for name in ("state", *NODES):
            (folder / name).mkdir()
        self.env["SLURM_CONF"] = str(folder / "slurm.conf")
        (folder / "slurm.conf").write_text(settings(folder))
        self.run("mungekey", "--create", f"--keyfile={folder}/munge.key")
        self.daemon("munge", *self.inside, "munged", "--foreground", "--force",
                    *(f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")),
                    f"--socket={folder}/munge.socket")
        if wait_for((folder / "munge.socket").exists, 20):
            self.daemon("controller", *self.inside, "slurmctld", "-D", "-c")
            for node in NODES:
                self.daemon(node, *self.inside, "slurmd", "-D", "-N", node)
            if wait_for(lambda: self.run("sinfo", "-h", "-t", "idle", "-o", "%D").stdout.strip()
                        == str(len(NODES))):
                return
        raise unittest.SkipTest(f"Slurm's daemons did not start: {self.logs()}")

    def logs(self):
        return " ".join(log.read_text()[-200:] for log in sorted(self.folder.glob("*.log")))

    def run(self, *command):
        return subprocess.run([*self.inside, *map(str, command)], env=self.env, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
