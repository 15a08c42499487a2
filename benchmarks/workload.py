"""The pods and reviews that are measured."""

import json
import random

from tests.support.kuberay import pod
from tests.support.objects import review

ACCELERATORS = [f"{model}:{count}" for model in ("T4", "L4", "A100", "H100") for count in (1, 2, 4, 8)]


def worker_pod(seed: int, settings: int = 24) -> dict:
    """A KubeRay worker with the probes, ports and env that give its review the usual size.

    With no `settings` of its own in the env, it is a plain one.
    """
    chance = random.Random(seed)
    probe = {"exec": {"command": ["bash", "-c", "wget -T 2 -q -O- http://localhost:52365/api/healthz | grep success"]}}
    env = [{"name": f"SETTING_{number}", "value": f"{chance.getrandbits(160):x}"} for number in range(settings)]
    env += [
        {"name": f"POD_{key.upper()}", "valueFrom": {"fieldRef": {"fieldPath": f"metadata.{key}"}}}
        for key in ("name", "namespace", "uid")
    ]
    cpu = str(chance.randint(2, 64))
    made = pod(
        {"accelerator": chance.choice(ACCELERATORS)},
        requests={"cpu": cpu, "memory": f"{chance.randint(8, 480)}Gi"},
        limits={"cpu": cpu},
        group=f"group-{chance.randint(1, 20)}",
        labels={"app.kubernetes.io/name": "kuberay", "project": f"project-{seed}", "ray.io/is-ray-node": "yes"},
        params={"address": f"cluster-{seed}-head-svc.default.svc.cluster.local:6379", "metrics-export-port": "8080"},
        container={"env": env, "livenessProbe": probe, "readinessProbe": probe, "ports": [{"containerPort": 8080}]},
    )
    made["spec"]["initContainers"][0] |= {
        "env": env[:6],
        "command": ["bash", "-c", "until ray health-check; do sleep 5; done"],
    }
    return made


def review_bodies(plane, count: int, settings: int = 24) -> list[str]:
    """Each pod goes through a dry run, to have the defaults and managedFields that a webhook is sent."""
    pods = (
        plane.call("POST", "/api/v1/namespaces/default/pods?dryRun=All", worker_pod(seed, settings))
        for seed in range(count)
    )
    return [json.dumps(review(each, uid="SERIAL"), separators=(",", ":")) for each in pods]
