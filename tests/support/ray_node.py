"""Runs a container's command with its env, and asks the Ray node what it has. For a new, empty network namespace."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import time

import ray

SET_INTERFACE_FLAGS, UP = 0x8914, 0x1


def main(container):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP))
    environment = os.environ | {entry["name"]: entry["value"] for entry in container["env"]}
    node = subprocess.Popen(container["command"] + container["args"], env=environment, stdout=sys.stderr)
    while not ray.is_initialized():
        assert node.poll() is None, "ray start ended"
        try:
            ray.init(address="auto")
        except ConnectionError:
            time.sleep(0.5)

    @ray.remote(num_gpus=1, resources={"gpu_memory": 30 * 2**30})
    def assigned():
        return ray.get_runtime_context().get_assigned_resources()

    print(json.dumps({"task": ray.get(assigned.remote(), timeout=120), "resources": ray.cluster_resources()}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
