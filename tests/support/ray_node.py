"""Runs a container's command with its env, and asks the Ray node what it has. For a new, empty network namespace."""

import json
import os
import subprocess
import sys
import time

import ray

from tests.support import network


def main(container):
    network.raise_loopback()
    environment = os.environ | {entry["name"]: entry["value"] for entry in container["env"]}
    node = subprocess.Popen(container["command"] + container["args"], env=environment, stdout=sys.stderr)
    while not ray.is_initialized():
        assert node.poll() is None, "ray start ended"
        try:
            ray.init(address="auto")
        except ConnectionError:
            time.sleep(0.5)

    @ray.remote(num_gpus=1, resources={"gpu_memory": container.get("taskNeeds", 30 * 2**30)})
    def assigned():
        return ray.get_runtime_context().get_assigned_resources()

    print(json.dumps({"task": ray.get(assigned.remote(), timeout=120), "resources": ray.cluster_resources()}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
