"""`make node-test`: runs pytest in new namespaces and cgroups, and removes all of that afterwards.

Every process of the node is in one PID namespace, so they all end with its first process. Their mounts, links and
firewall rules end with the other namespaces. That leaves the cgroups and one folder, which this removes.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.support.one_node.node import CONTROLLERS
from tests.support.one_node.supplies import FOLDER, STATE

_NAMESPACES = ("--net", "--mount", "--pid", "--ipc", "--uts", "--cgroup")
# With these, the namespace's first process ends if this one is killed outright.
_ENDING_WITH_US = ("setpriv", "--pdeathsig=KILL", "unshare", "--fork", "--kill-child")


def obstacle():
    if os.geteuid() != 0:
        return "it needs root"
    if missing := [name for name in CONTROLLERS if not Path(f"/sys/fs/cgroup/{name}/cgroup.procs").exists()]:
        return f"it needs cgroup v1, and /sys/fs/cgroup has no {missing[0]}"
    if missing := [name for name in ("buildah", "debootstrap", "apt-get", "setpriv", "git") if not shutil.which(name)]:
        return f"it needs {', '.join(missing)}"
    if subprocess.run(["unshare", *_NAMESPACES, "--fork", "true"], capture_output=True).returncode:
        return "it may not make namespaces"
    return None


def own_cgroups():
    """Below this process's own, so that their limits go on holding."""
    entries = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    paths = {name.removeprefix("name="): path for _, names, path in entries for name in names.split(",")}
    return [Path(f"/sys/fs/cgroup/{name}{paths[name]}") / "raypolicy-node" for name in CONTROLLERS]


def remove(cgroups):
    for cgroup in cgroups:
        for folder, _, _ in os.walk(cgroup, topdown=False):
            while (Path(folder) / "cgroup.procs").read_text():  # The kernel is still ending them.
                time.sleep(0.1)
            Path(folder).rmdir()
    if (STATE / "logs").exists():
        (FOLDER / "logs").mkdir(exist_ok=True)
        for log in (STATE / "logs").glob("*.log"):
            log.replace(FOLDER / "logs" / log.name)
    shutil.rmtree(STATE, ignore_errors=True)


def run(command, cgroups=()):
    def join():
        for cgroup in cgroups:
            (cgroup / "cgroup.procs").write_text("0")

    # A shell is the first process, as that one has to reap the orphans.
    first = ("--mount-proc", "--propagation=private", "sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-m")
    namespaces = _NAMESPACES if cgroups else ("--mount", "--pid")
    process = subprocess.Popen([*_ENDING_WITH_US, *namespaces, *first, *command], preexec_fn=join)
    try:
        return process.wait()
    finally:
        process.kill()
        process.wait()


def main():
    if cause := obstacle():
        sys.exit(f"The node tests cannot run here: {cause}.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(FOLDER, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit("The node tests cannot run here: they are running already.")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    cgroups = own_cgroups()
    try:
        remove(cgroups)  # What a run left that was killed outright.
        STATE.mkdir()
        if status := run(["tests.support.one_node.supplies"]):
            sys.exit(status)
        for cgroup in cgroups:
            cgroup.mkdir(exist_ok=True)
            for name in ("cpuset.cpus", "cpuset.mems") if (cgroup / "cpuset.cpus").exists() else ():
                (cgroup / name).write_text((cgroup.parent / name).read_text())
        sys.exit(run(["pytest", "tests/node", f"--basetemp={STATE}/tests", *sys.argv[1:]], cgroups))
    finally:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        remove(cgroups)


main()
