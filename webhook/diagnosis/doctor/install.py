"""Checks the install: that the webhook answers, which policies it serves, and that it trusts the operators."""

from collections.abc import Iterator

from webhook import admission
from webhook.cluster import installation
from webhook.cluster.api import Api
from webhook.cluster.installation import Installation
from webhook.diagnosis.doctor import Finding
from webhook.diagnosis.preview import Previewer
from webhook.diagnosis.reader import Reader
from webhook.files.source import InputError
from webhook.kinds import BUNDLED, Family
from webhook.kube.objects import text_at
from webhook.text import listed

_POD = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "probe", "image": "none"}]}}
_NAME_LABELS = ("app.kubernetes.io/component", "app.kubernetes.io/name")
_NOT_FOUND = (
    "not known as an operator, as no ClusterRole gives it the workloads' status by name. "
    "A policy edit or an outage can therefore stop running workloads from healing."
)


def check_webhook(
    api: Api, installed: Installation | None, namespace: str, *, is_hidden: bool
) -> tuple[list[Finding], str]:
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
    reply = _probe(api, installed.listed_families[0] if installed else BUNDLED.default, namespace)
    finding = _judge_probe(installed.name if installed else "", namespace, str(reply.error or ""), reply.warnings)
    return [*registered, finding], reply.revision


def _probe(api: Api, family: Family, namespace: str) -> installation.Probe:
    """Send a pod of a family or, if its pods are never sent, a workload. That need not be valid to be answered."""
    if family.is_general and family.admits_workloads:
        [resource] = family.resources.values()
        like = {"apiVersion": resource.api_version, "kind": resource.kind, "spec": {}}
        return installation.send_probe(api, resource.path(namespace), like)
    labels = (
        {} if family.is_general else {family.labels.group: "doctor", family.labels.role: [*family.labels.roles][-1]}
    )
    return installation.send_probe(api, f"/api/v1/namespaces/{namespace}/pods", _POD, labels)


def check_policies(previewer: Previewer, served: str, *, is_hidden: bool) -> Finding:
    """Check the install's policies, and compare their revision with the one that a replica has `served`."""
    installed, policies, failure = previewer.installed, previewer.policies, previewer.failure
    unread = "so the catalog and missed pods are not checked. Give --policies."
    if is_hidden:
        return Finding("unknown", "policies", "", f"the install cannot be read, {unread}")
    if not (installed and (reference := installed.config_map)):
        cause = "the install does not say where its policies are; judging by the bundled one. Give --policies."
        return Finding("unknown", "policies", "", cause)
    if isinstance(failure, InputError):
        cause = f"broken, so a replica that restarts will not start: {failure.problems[0]}"
        return Finding("fault", "policies", reference, cause)
    if policies is None:
        return Finding("unknown", "policies", reference, f"they cannot be read ({failure}), {unread}")
    if previewer.broken:
        return Finding("fault", "policies", reference, f"not in force: {'; '.join(previewer.broken)}")
    stored = f"{len(policies.policies)} at revision {policies.revision}"
    if served and served != policies.revision:
        lag = "The kubelet takes a minute or two to update the files. If this lasts, read the replicas' logs."
        return Finding("warning", "policies", reference, f"{stored}, but a replica serves {served}. {lag}")
    return Finding("ok", "policies", reference, stored if served else f"{stored}, as stored")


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


def check_operators(reader: Reader, installed: Installation, served: list[Family]) -> list[Finding]:
    """Report whom the replicas take for each operator, and any operator that they have not found."""
    if installed.is_kept_by_replicas and installed.controllers is None:
        cause = "no replica has written its entries, so policies do not hold in an outage. Read the replicas' logs."
        return [Finding("fault", "webhook", installed.name, cause)]
    if not installed.writes_templates:
        return []
    # One operator may serve two families.
    by_operator = {family.operator.name: family for family in served if family.operator.name}
    return [finding for family in by_operator.values() for finding in _judged(reader, family, installed)]


def _judged(reader: Reader, family: Family, installed: Installation) -> Iterator[Finding]:
    trusted = installed.trusted_operators
    found = installed.controllers.operators.get(family.name, ()) if installed.controllers else trusted
    deployed = _deployed(reader, family.operator.name)
    # A name in trustedOperators counts for every family, and may be another family's operator.
    known = [user for user in found if user not in trusted or user in deployed or not deployed]
    if known:
        yield Finding("ok", "operator", listed(known), "trusted")
        return
    if not deployed:
        yield Finding("unknown", "operator", "", f"no {family.operator.title} was found.")
    for account in deployed:
        # Helm replaces a list whole, so the value keeps the accounts that are trusted now.
        value = f"trustedOperators: [{', '.join([*trusted, account])}]"
        fix = f"If it is your operator's, set the chart value {value}."
        yield Finding("warning", "operator", account, f"{_NOT_FOUND} {fix}")


def _deployed(reader: Reader, name: str) -> list[str]:
    """Find an operator's accounts by its labels. Any tenant can write those, so they are only a hint."""
    accounts = set()
    for label in _NAME_LABELS:
        found = reader.everywhere("deployments", "/apis/apps/v1/deployments", labelSelector=f"{label}={name}")
        for deployment in found or ():
            account = text_at(deployment, "spec", "template", "spec", "serviceAccountName") or "default"
            accounts.add(f"system:serviceaccount:{deployment['metadata']['namespace']}:{account}")
    return sorted(accounts)
