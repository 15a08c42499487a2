"""Read-only checks of a live cluster: the install, the catalog against the nodes, and the Ray pods."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from webhook.cluster.api import Api
from webhook.cluster.doctor import fleet, install, pods
from webhook.cluster.doctor.finding import Finding
from webhook.kube.objects import Object
from webhook.policy.rules import PolicySet

_LIVE_RAY_PODS = {
    "labelSelector": "ray.io/node-type in (head,worker)",
    "fieldSelector": "status.phase!=Succeeded,status.phase!=Failed",
}


class Diagnosis(NamedTuple):
    findings: list[Finding]
    # A catalog that would match the nodes, if the present one does not.
    catalog: Object | None


def examine(
    api: Api, policies: PolicySet | None, namespace: str | None, track: Callable[[list[Object]], Iterable[Object]]
) -> Diagnosis:
    """With no `policies`, those that the install serves. With no `namespace`, all."""
    installed = install.find(api)
    findings = install.check(api, installed, namespace or "default")
    if policies is None:
        policies, source = install.served_policies(api, installed)
        findings.append(source)
    nodes = list(api.items("/api/v1/nodes"))
    node_findings, catalog = fleet.check(nodes, policies.catalog)
    path = f"/api/v1/namespaces/{namespace}/pods" if namespace else "/api/v1/pods"
    ray_pods = list(api.items(path, **_LIVE_RAY_PODS))
    pod_findings = pods.check(track(ray_pods), nodes, policies, install.excluded_namespaces(installed))
    return Diagnosis(findings + node_findings + pod_findings, catalog)
