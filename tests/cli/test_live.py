"""status, usage and doctor, on a cluster that is only a list of objects."""

import json

import pytest

from tests.support.kuberay import cluster_of, pod_of
from tests.support.objects import GPU, cluster, group, groups_of, template
from tests.support.team import QUEUE_LABEL
from webhook.cli.options import Source
from webhook.cluster.api import NOT_FOUND, ClusterError


class Listed:
    """An API server that lists its objects by their plural, and has nothing else."""

    namespace = "default"

    def __init__(self):
        self.objects = []

    def add(self, document, name, owner=None):
        document["metadata"] |= {"name": name, "namespace": self.namespace, "uid": name}
        if owner:
            reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
            document["metadata"]["ownerReferences"] = [reference | dict.fromkeys(("name", "uid"), name_of(owner))]
        self.objects.append(document)
        return document

    def items(self, path, **query):
        return [each for each in self.objects if path.endswith(f"/{each['kind'].lower()}s")]

    def get(self, path):
        if path == "/apis":
            return {"groups": []}
        raise ClusterError("not found", NOT_FOUND)

    def versioned(self, path):
        return path

    def request(self, *arguments):
        raise ClusterError("not found", NOT_FOUND)


def name_of(document):
    return document["metadata"]["name"]


@pytest.fixture
def api(monkeypatch):
    made = Listed()
    monkeypatch.setattr(Source, "connect", lambda source: made)
    return made


def with_gpus(kind):
    return cluster(None, group(pod_template=template(limits={GPU: "2"})), kind=kind)


def test_usage_counts_the_jobs_of_a_schedule_in_their_queue(run, api):
    schedule = api.add(with_gpus("RayCronJob"), "nightly")
    waiting, running = (api.add(with_gpus("RayJob"), name, schedule) for name in ("waiting", "running"))
    for job in (waiting, running):
        job["metadata"]["labels"] = {QUEUE_LABEL: "team"}
    waiting["spec"]["suspend"] = True
    made = api.add(cluster_of(running), "made", running)
    api.add(pod_of(groups_of(made)[1]), "worker", made)["spec"]["nodeName"] = "node"
    for by, name in (("workload", "default/RayCronJob/nightly"), ("queue", "default/team")):
        rows = json.loads(run("usage", "--by", by, "-o", "json").stdout)["rows"]
        assert [(row["name"], row["held"], row["waiting"]) for row in rows] == [(name, 2, 2)]


def test_usage_counts_nothing_for_a_schedule_that_is_paused(run, api):
    schedule = api.add(with_gpus("RayCronJob"), "nightly")
    schedule["metadata"]["labels"] = {QUEUE_LABEL: "team"}
    schedule["spec"]["suspend"] = True
    assert json.loads(run("usage", "-o", "json").stdout)["waiting"] == 0


@pytest.mark.parametrize(
    ("taints", "status", "said"),
    [
        (["node.kubernetes.io/not-ready"], "unknown", "some nodes suit it"),
        (["node.kubernetes.io/unschedulable"], "unknown", "some nodes suit it"),
        (["ToBeDeletedByClusterAutoscaler"], "unknown", "some nodes suit it"),
        (["node.kubernetes.io/not-ready", "dedicated"], "fault", "tolerate: dedicated:NoSchedule. Add a toleration"),
    ],
)
def test_doctor_advises_no_toleration_for_a_node_that_is_starting_or_cordoned(run, api, taints, status, said):
    spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}
    api.add({"kind": "Node", "metadata": {}, "spec": spec, "status": {"allocatable": {"cpu": "8"}}}, "node")
    made = api.add(cluster(), "demo")
    api.add(pod_of(groups_of(made)[0]), "head", made)
    findings = json.loads(run("doctor", "-o", "json", status=1).stdout)["findings"]
    [pending] = (each for each in findings if each["check"] == "pending")
    assert (pending["status"], said in pending["message"]) == (status, True)


def test_namespace_labels_with_no_policies_to_read_them_get_a_warning(run, api):
    assert "--namespace-labels has no effect" in run("usage", "--namespace-labels", "team=a").stderr
    assert "--namespace-labels" not in run("usage").stderr
