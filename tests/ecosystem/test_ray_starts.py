"""The real operator's command, run through bash into a real `ray start`, and Ray's reading of the stored cluster."""

import json

import pytest
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
from ray.autoscaler.v2.instance_manager.cloud_providers.kuberay.ippr_provider import KubeRayIPPRProvider

from tests.support import network
from tests.support.objects import GPU, catalog, groups_of, policy, shm_size, sizes, template
from tests.support.team import manifest

GIB = 2**30
SIZE = {"cpu": "4", "memory": "2Gi"}
OVERWRITE = {"ray.io/overwrite-container-cmd": "true"}


def shell(line):
    return {"command": ["/bin/bash", "-c", "--"], "args": [line]}


def deploy(team, asked, worker, *, annotations=None, policies=None, **group_fields):
    """The worker pod that the operator makes, and what the autoscaler makes of its group."""
    team.use(policies or policy())
    made = manifest("RayCluster", asked, worker, queued=False)
    made["metadata"]["annotations"] = made["metadata"].get("annotations", {}) | (annotations or {})
    groups_of(made)[1].update(group_fields)
    team.apply(made)
    (pod,) = team.wait_for(lambda: team.pods("worker"), "the worker")
    return pod, _derive_autoscaling_config_from_ray_cr(team.live(made))["available_node_types"]["gpu"]


def started(pod):
    node = network.run_with_ray("ray_worker", pod)
    node["resources"] = {name: amount for name, amount in node["resources"].items() if not name.startswith("node:")}
    return node


@pytest.mark.parametrize(
    ("line", "knows_the_model"),
    [("echo starting; $KUBERAY_GEN_RAY_START_CMD", False), ('eval "$KUBERAY_GEN_RAY_START_CMD"', True)],
    ids=["bare", "evaluated"],
)
def test_a_command_that_runs_kuberays_from_the_env(team, line, knows_the_model):
    worker = template(limits=SIZE, container=shell(line))
    pod, group = deploy(team, {"accelerator": "L4"}, worker, annotations=OVERWRITE)
    assert {"GPU": 1, "gpu_memory": 23034 * 2**20}.items() <= started(pod)["resources"].items()
    assert (group["resources"]["GPU"], "accelerator_type:L4" in group["resources"]) == (1, knows_the_model)


def test_a_ray_start_of_the_authors_own(team):
    line = "ray start --address=$RAY_ADDRESS --num-cpus=4 --num-gpus=1 --block && python train.py --num-cpus 1"
    worker = template(limits=SIZE | {GPU: "1"}, container=shell(line))
    pod, group = deploy(team, {"accelerator": "T4:4", "worker.cpu": "6"}, worker)
    expected = {"CPU": 6, "GPU": 4, "gpu_memory": 60 * GIB}.items()
    assert expected <= started(pod)["resources"].items()
    assert expected <= group["resources"].items()


@pytest.mark.parametrize("own", [None, "ray start --address=$RAY_ADDRESS --block"], ids=["by-parameter", "by-env"])
def test_the_store_fits_a_small_shm(team, own):
    worker = template(limits={"cpu": "1", "memory": "64Gi"}, container=own and shell(own))
    node = started(deploy(team, {"worker.shm": "256Mi"}, worker)[0])
    assert (node["storeIsInShm"], node["resources"]["object_store_memory"]) == (True, int(0.95 * 256 * 2**20))


def test_a_shm_that_is_raised_to_the_store_holds_it_and_too_little_memory_is_refused(team):
    params = {"object-store-memory": str(GIB)}
    pod, _ = deploy(team, {"worker.shm": "10%"}, template(limits=SIZE), rayStartParams=params)
    assert (shm_size(pod), started(pod)["storeIsInShm"]) == ("1078Mi", True)
    refused = team.annotate(manifest("RayCluster"), "worker.memory=512Mi", check=False)
    assert "leaves no room for the object-store-memory of 1Gi" in refused.stderr


@pytest.mark.parametrize(
    ("asked", "resource", "amount", "cores"),
    [("Inf2", "aws.amazon.com/neuroncore", "2", 2), ("Inf2:3", "aws.amazon.com/neuron", "3", 6)],
)
def test_neuron_cores(team, asked, resource, amount, cores):
    worker = template(limits=SIZE | {"aws.amazon.com/neuroncore": "2"})
    params, policies = {"resources": r'"{\"neuron_cores\": 2}"'}, policy() + catalog("platform: karpenter")
    pod, group = deploy(team, {"accelerator": asked}, worker, policies=policies, rayStartParams=params)
    assert (sizes(pod, resource)[1], group["resources"]["neuron_cores"]) == (amount, cores)
    assert started(pod)["resources"]["neuron_cores"] == cores


def test_group_resources_in_lower_case(team):
    doubling = policy("worker: {defaults: {limitRatio: {cpu: 2}}}")
    worker, resources = template(requests=SIZE, limits={GPU: "1"}), {"cpu": "0", GPU: "1"}
    pod, _ = deploy(team, {"accelerator": "2"}, worker, policies=doubling, resources=resources)
    assert groups_of(team.live(manifest("RayCluster")))[1]["resources"] == {"cpu": "0", GPU: "2"}
    node = started(pod)["resources"]
    assert (node.get("CPU", 0), node["GPU"]) == (0, 2)


def test_rays_validator_accepts_a_cluster_that_is_resized_in_place_from_the_start_or_later(team):
    doubling = policy("worker: {defaults: {limitRatio: {cpu: 2}}}")
    deploy(team, None, template(requests=SIZE), policies=doubling)
    made = manifest("RayCluster", None, template(requests=SIZE), name="resized", queued=False)
    assert groups_of(team.live(manifest("RayCluster")))[1]["rayStartParams"] == {"num-cpus": "4"}
    resizing = json.dumps({"groups": {"gpu": {"max-cpu": "16", "max-memory": "64Gi", "resize-timeout": 60}}})
    made["metadata"]["annotations"] = {"ray.io/ippr": resizing}
    team.apply(made)
    team.kubectl("annotate", "raycluster/demo", f"ray.io/ippr={resizing}")
    for stored in team.list("rayclusters"):
        provider = KubeRayIPPRProvider(None, None)
        provider.validate_and_set_ippr_specs(stored)
        assert provider.get_ippr_specs().groups["gpu"].min_cpu == 8


def test_an_annotation_replaces_the_groups_own_type_and_keeps_its_escaped_resource(team):
    params = {
        "resources": "'" + json.dumps({"accelerator_type:A10G": 1, "caf\N{LATIN SMALL LETTER E WITH ACUTE}": 2}) + "'"
    }
    labels = {"ray.io/accelerator-type": "A10G"}
    pod, group = deploy(team, {"accelerator": "L4"}, template(limits=SIZE), rayStartParams=params, labels=labels)
    node = started(pod)
    for seen in (node, group):
        custom = {name: amount for name, amount in seen["resources"].items() if name.startswith(("accel", "caf"))}
        assert custom == {"accelerator_type:L4": 1, "caf\N{LATIN SMALL LETTER E WITH ACUTE}": 2}
        assert seen["labels"]["ray.io/accelerator-type"] == "L4"


def test_a_groups_own_tpu_resource_follows_the_pod(team):
    worker, policies = template(limits=SIZE | {"google.com/tpu": "4"}), policy() + catalog("platform: gke")
    pod, group = deploy(team, {"accelerator": "v6e:8"}, worker, policies=policies, resources={"google.com/tpu": "4"})
    assert (group["resources"]["TPU"], started(pod)["resources"]["TPU"]) == (8, 8)


def test_ray_offers_the_memory_of_hamis_share(team):
    pod, group = deploy(team, {"accelerator": "A100"}, template(limits=SIZE | {GPU: "1", "nvidia.com/gpumem": "8192"}))
    for seen in (started(pod), group):
        assert {"GPU": 1, "gpu_memory": 8 * GIB}.items() <= seen["resources"].items()
