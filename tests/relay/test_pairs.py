"""One step of the relay, on objects that are kept in memory. tests/ecosystem has it with the real neighbours."""

import pytest

from tests.support.objects import cluster, load, policy
from webhook import stand_ins
from webhook.cluster.api import Api, ClusterError, Response
from webhook.kube.objects import labels_of
from webhook.policy.namespaces import Namespace
from webhook.relay import edits
from webhook.relay.pairs import Key, Pairs

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def stand_in(labels=None, **fields):
    made = cluster(**fields)
    made["metadata"] |= {"namespace": "source", "uid": "1", "labels": labels or {}}
    return stand_ins.made_of(made, "target")


class LoneStandIn(Api):
    """A cluster with one stand-in and its namespace, and nothing else."""

    def __init__(self):
        self.events = []

    def request(self, method, path, body=None, query=None):
        if path.endswith("/events"):
            self.events.append((body["reason"], body["message"]))
        elif "/namespaces/source" not in path:
            raise ClusterError('namespaces "target" not found', 404, name="target")
        return Response(stand_in(), "")


def test_a_missing_target_is_told_where_a_policy_needs_its_labels():
    api = LoneStandIn()
    by_labels = policy("{mode: audit, match: {namespaceSelector: {matchLabels: {tier: gold}}}}", "by-labels")
    policies = load(policy("{match: {namespaces: [source]}, targetNamespace: target}"), by_labels).with_namespaces(
        lambda name: Namespace.of(name, labels_of(api.get(f"/api/v1/namespaces/{name}")))
    )
    assert not Pairs(api, lambda: policies).reconcile(Key("RayCluster", "source", "demo"), [])
    assert api.events == [("NoTarget", "namespace target does not exist. Create it, or name another.")]


@pytest.mark.parametrize(("labels", "is_suspended"), [({}, False), ({QUEUE_LABEL: "team"}, True)])
def test_an_edit_resumes_a_queued_workload_only_if_it_drops_the_queue(labels, is_suspended):
    real = edits.to_create(stand_in({QUEUE_LABEL: "team"}, suspend=True), "target")
    edited = edits.edited(real, stand_in(labels, suspend=False))
    assert (QUEUE_LABEL in labels_of(edited), edited["spec"]["suspend"]) == (is_suspended, is_suspended)
