"""Runs a worker pod's Ray container beside a plain head, and reports what the worker's node has.

For new network and mount namespaces, in which it does the kubelet's part: the env, the head's name and /dev/shm.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import ray
from kubernetes.utils import parse_quantity

from tests.support import network

_HEAD = "ray start --head --num-cpus=0 --include-dashboard=false --object-store-memory=80000000 --port=6379"


def main(pod):
    network.raise_loopback()
    home, container = Path.home(), pod["spec"]["containers"][0]
    env = {entry["name"]: entry.get("value", "") for entry in container["env"]}
    (home / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename} {env['FQ_RAY_IP']}\n")
    subprocess.run(["mount", "-n", "--bind", home / "hosts", "/etc/hosts"], check=True)
    (mount,) = (each for each in container["volumeMounts"] if each["mountPath"] == "/dev/shm")
    (volume,) = (each for each in pod["spec"]["volumes"] if each["name"] == mount["name"])
    size = int(parse_quantity(volume["emptyDir"]["sizeLimit"]))
    subprocess.run(["mount", "-n", "-t", "tmpfs", "-o", f"size={size}", "shm", "/dev/shm"], check=True)
    ports = ["--dashboard-agent-listen-port=0", f"--plasma-directory={home}"]
    subprocess.run([*_HEAD.split(), *ports], check=True, stdout=sys.stderr)
    worker = subprocess.Popen(container["command"] + container["args"], env=os.environ | env, stdout=sys.stderr)
    ray.init(address="127.0.0.1:6379")
    while not (joined := [node for node in ray.nodes() if "node:__internal_head__" not in node["Resources"]]):
        assert worker.poll() is None, "ray start ended"
        time.sleep(0.2)
    arguments = (path.read_bytes().split(b"\0") for path in Path("/proc").glob("[0-9]*/cmdline"))
    is_in_shm = any(b"--plasma_directory=/dev/shm" in each for each in arguments)
    print(json.dumps({"resources": joined[0]["Resources"], "labels": joined[0]["Labels"], "storeIsInShm": is_in_shm}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
