"""A replica's memory once tenants have stored all the team policies that it accepts, in their costliest shapes."""

from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.watching import install, replica_mib
from tests.support.kuberay import pod
from tests.support.objects import policy, review, team_policy
from tests.support.processes import wait_for

SHAPES = {
    "env entries": {"all": {"defaults": {"env": {f"A{number}": "" for number in range(4500)}}}},
    "group patterns": {"groups": {f"{number}*": {} for number in range(5000)}},
    "pull secrets": {"all": {"defaults": {"imagePullSecrets": ["a"] * 14000}}},
}


def measure(folder: Path) -> dict:
    """The most MiB over the shapes, and the chart's limit."""
    found = {}
    for name, spec in SHAPES.items():
        with ExitStack() as cleanup:
            release = install(folder / name.replace(" ", "-"), 0, 0, cleanup)
            plane, namespace = release.plane, release.plane.namespace()
            plane.call("POST", "/apis/raypolicy.dev/v1/raypolicies", yaml.safe_load(policy("allowTeamPolicies: true")))
            path = f"/apis/raypolicy.dev/v1/namespaces/{namespace}/rayteampolicies"
            for number in count():
                answer = plane.send("POST", path, yaml.safe_load(team_policy(spec, namespace, f"p{number}")))
                if not answer.ok:
                    assert "values together" in answer.text, answer.text
                    break
                wait_for(lambda at=f"{path}/p{number}", plane=plane: "status" in plane.call("GET", at), "the status")
            for number in range(50):
                release.replicas[0].review(review(pod(group=f"g{number}"), namespace=namespace))
            found[name] = replica_mib(release)
            limit = release.deployment()["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"]
    return {"mib": max(found.values()), "by_shape": found, "limit_mib": int(limit.removesuffix("Gi")) * 1024}


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        print(measure(Path(temporary)))
