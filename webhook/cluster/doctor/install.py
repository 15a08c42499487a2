"""Is the webhook registered, trusted and answering, and which policies does it serve?"""

from webhook.cluster.api import MUTATING_WEBHOOKS, Api, ClusterError
from webhook.cluster.doctor.finding import Finding
from webhook.files.source import InputError
from webhook.kube.objects import Object, list_at, text_at
from webhook.policy import loader
from webhook.policy.rules import PolicySet
from webhook.record import PREFIX

_POLICIES_ANNOTATION = PREFIX + "policy-configmap"
# No such setting exists, so a webhook that answers must name it, in a refusal or a warning, whatever its policies.
_PROBE_KEY = PREFIX + "doctor-probe"
_PROBE = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {
        "generateName": "raypolicy-doctor-",
        "labels": {"ray.io/node-type": "worker", "ray.io/group": "doctor"},
        "annotations": {_PROBE_KEY: "true"},
    },
    "spec": {"containers": [{"name": "ray", "image": "none"}]},
}


def find(api: Api) -> Object | None:
    for configuration in api.items(MUTATING_WEBHOOKS):
        if any(webhook["name"].endswith("raypolicy.dev") for webhook in list_at(configuration, "webhooks")):
            return configuration
    return None


def excluded_namespaces(installed: Object | None) -> set[str]:
    expressions = list_at(installed, "webhooks", 0, "namespaceSelector", "matchExpressions")
    by_name = (each for each in expressions if each["key"] == "kubernetes.io/metadata.name")
    return {name for each in by_name if each["operator"] == "NotIn" for name in each["values"]}


def check(api: Api, installed: Object | None, namespace: str) -> list[Finding]:
    if installed is None:
        return [
            Finding("fault", "webhook", "", "not registered: no webhook is named *.raypolicy.dev. Install the chart.")
        ]
    name = installed["metadata"]["name"]
    registered = Finding("ok", "webhook", name, "registered")
    if namespace in excluded_namespaces(installed):
        cause = f"not tried, as namespace {namespace} is excluded from it. Choose another with -n."
        return [registered, Finding("unknown", "webhook", name, cause)]
    return [registered, _probe(api, name, namespace)]


def served_policies(api: Api, installed: Object | None) -> tuple[PolicySet, Finding]:
    reference = text_at(installed, "metadata", "annotations", _POLICIES_ANNOTATION)
    if not reference:
        cause = "the install does not say where its policies are; judging by the bundled one. Give --policies."
        return loader.load(None), Finding("unknown", "policies", "", cause)
    namespace, _, name = reference.partition("/")
    try:
        policies = loader.compile_config_map(api.get(f"/api/v1/namespaces/{namespace}/configmaps/{name}"))
    except ClusterError as error:
        raise ClusterError(f"cannot read the policies ({error}). Give them with --policies.") from None
    except InputError as error:
        cause = f"broken, so a replica that restarts will not start: {error.problems[0]}"
        return loader.load(None), Finding("fault", "policies", reference, cause)
    return policies, Finding("ok", "policies", reference, f"{len(policies.policies)} at revision {policies.revision}")


def _probe(api: Api, name: str, namespace: str) -> Finding:
    try:
        failure, warnings = (
            "",
            api.request("POST", f"/api/v1/namespaces/{namespace}/pods", _PROBE, {"dryRun": "All"})[1],
        )
    except ClusterError as error:
        failure, warnings = str(error), error.warnings
    if _PROBE_KEY in failure + warnings:
        return Finding("ok", "webhook", name, "trusted and answering")
    if "raypolicy.dev" in failure and ("x509" in failure or "certificate" in failure):
        advice = "A running replica mends it in seconds: read the replicas' logs."
        return Finding("fault", "webhook", name, f"not trusted: the caBundle is stale or missing. {advice} ({failure})")
    if "raypolicy.dev" in failure:
        return Finding("fault", "webhook", name, f"not answering. Check the replicas and the Service. ({failure})")
    if failure:
        return Finding("unknown", "webhook", name, f"not tried, as a dry run failed for another reason: {failure}")
    cause = f"not answering: a dry run in {namespace} passed it by. It is down and fails open, or skips that namespace."
    return Finding("fault", "webhook", name, cause)
