"""The API server prunes a workload's nulls, but not those of a workload inside an AppWrapper."""

import pytest

from tests.support.objects import cluster, policy, ray_container


def without_groups(spec):
    spec["workerGroupSpecs"] = None


def without_annotations(spec):
    spec["headGroupSpec"]["template"]["metadata"] = {"annotations": None}


@pytest.mark.parametrize("empty", [without_groups, without_annotations])
def test_an_empty_key_in_a_wrapped_cluster_counts_as_absent(team, empty):
    team.use(policy("{match: {namespaces: [far-away]}}"))
    team.release.wait_for_entries(holding="far-away")

    def head_as_admitted(inner):
        empty(inner["spec"])
        wrapper = {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": "AppWrapper", "metadata": {"name": "demo"}}
        wrapper["spec"] = {"components": [{"template": inner}]}
        path = f"/apis/{wrapper['apiVersion']}/namespaces/{team.namespace}/appwrappers?dryRun=All"
        (component,) = team.plane.call("POST", path, wrapper)["spec"]["components"]
        return ray_container(component["template"]["spec"]["headGroupSpec"]["template"])

    assert head_as_admitted(cluster()) == ray_container(cluster()["spec"]["headGroupSpec"]["template"])
    assert head_as_admitted(cluster({"head.cpu": "3"}))["resources"]["requests"]["cpu"] == "3"
