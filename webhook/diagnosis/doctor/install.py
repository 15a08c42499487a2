"""Checks that the webhook is registered, trusted and answering, and finds the policies that the webhook serves."""

from webhook import admission
from webhook.cluster import probe
from webhook.cluster.api import Api, ClusterError
from webhook.cluster.installation import Installation
from webhook.diagnosis.doctor.finding import Finding
from webhook.families import RAY
from webhook.files.source import InputError
from webhook.policy import loader
from webhook.policy.policy_set import PolicySet

_POD = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "probe", "image": "none"}]}}


def check(api: Api, installed: Installation | None, namespace: str, *, is_hidden: bool) -> tuple[list[Finding], str]:
    """Try the webhook with a dry run, and return the findings and the revision of the replica that answered, if any.

    `is_hidden` says that the webhook configurations may not be read.
    """
    if installed is None and not is_hidden:
        cause = "not registered: no webhook is named *.raypolicy.dev. Install the chart."
        return [Finding("fault", "webhook", "", cause)], ""
    registered = [Finding("ok", "webhook", installed.name, "registered")] if installed else []
    if installed and namespace in installed.excluded_namespaces:
        cause = f"not tried, as namespace {namespace} is excluded from it. Choose another with -n."
        return [*registered, Finding("unknown", "webhook", installed.name, cause)], ""
    family = installed.families[0] if installed else RAY
    labels = {family.group_label: "doctor", family.role_label: [*family.roles][-1]}
    reply = probe.send(api, f"/api/v1/namespaces/{namespace}/pods", _POD, labels)
    finding = _judge_probe(installed.name if installed else "", namespace, str(reply.error or ""), reply.warnings)
    return [*registered, finding], reply.revision


def served_policies(
    api: Api, installed: Installation | None, served: str = "", *, is_hidden: bool
) -> tuple[PolicySet | None, Finding]:
    """Read the install's policies, and compare their revision with the one that a replica has `served`."""
    unread = "so the catalog and missed pods are not checked. Give --policies."
    if is_hidden:
        return None, Finding("unknown", "policies", "", f"the install cannot be read, {unread}")
    if not (installed and installed.config_map):
        cause = "the install does not say where its policies are; judging by the bundled one. Give --policies."
        return loader.load(None), Finding("unknown", "policies", "", cause)
    reference = installed.config_map
    try:
        policies = (made := installed.read(api)).policies
    except ClusterError as error:
        return None, Finding("unknown", "policies", reference, f"they cannot be read ({error}), {unread}")
    except InputError as error:
        cause = f"broken, so a replica that restarts will not start: {error.problems[0]}"
        return None, Finding("fault", "policies", reference, cause)
    if made.broken:
        return policies, Finding("fault", "policies", reference, f"not in force: {'; '.join(made.broken)}")
    stored = f"{len(policies.policies)} at revision {policies.revision}"
    if served and served != policies.revision:
        lag = "The kubelet takes a minute or two to update the files. If this lasts, read the replicas' logs."
        return policies, Finding("warning", "policies", reference, f"{stored}, but a replica serves {served}. {lag}")
    return policies, Finding("ok", "policies", reference, stored if served else f"{stored}, as stored")


def _judge_probe(name: str, namespace: str, failure: str, warnings: str) -> Finding:
    if admission.PROBE in failure + warnings:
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
