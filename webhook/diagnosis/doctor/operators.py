"""Finds the KubeRay operator's account, and checks that the install trusts that account."""

from collections.abc import Iterable

from webhook.cluster.installation import Installation
from webhook.diagnosis.doctor.finding import Finding
from webhook.diagnosis.reader import Reader
from webhook.kube.objects import Object, list_at, name_of, text_at
from webhook.text import listed

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_OPERATOR_LABELS = ("app.kubernetes.io/component=kuberay-operator", "app.kubernetes.io/name=kuberay-operator")


def check(reader: Reader, installed: Installation) -> list[Finding]:
    """Report whether the operator's account is among the trusted operators."""
    trusted = installed.trusted_operators
    if not installed.writes_templates:
        return []
    # Only an admin can write a ClusterRoleBinding, while any tenant can label a Deployment as the operator.
    bound = _bound_accounts(reader)
    accounts = bound or _deployed_accounts(reader)
    if known := [account for account in accounts if account in trusted]:
        return [Finding("ok", "operator", listed(known), "trusted")]
    if not accounts:
        cause = f"no KubeRay operator was found. trustedOperators has {listed(trusted)}."
        return [Finding("unknown", "operator", "", cause)]
    caution = "" if bound else " It is known by a label only, so check that it is your operator's."
    advice = "not trusted, so a policy edit or an outage can stop running clusters from healing. Set the chart value"
    return [
        Finding("warning", "operator", account, f"{advice} trustedOperators: [{account}].{caution}")
        for account in accounts
    ]


def _bound_accounts(reader: Reader) -> list[str]:
    roles = reader.everywhere("clusterroles", f"{_RBAC}/clusterroles") or ()
    granting = (role for role in roles if _grants(role, "update", "rayclusters/status"))
    operator_roles = {name_of(role) for role in granting if _grants(role, "create", "pods")}
    return _user_names(
        (subject.get("namespace"), subject["name"])
        for binding in reader.everywhere("clusterrolebindings", f"{_RBAC}/clusterrolebindings") or ()
        for subject in list_at(binding, "subjects")
        if subject["kind"] == "ServiceAccount"
        and (text_at(binding, "roleRef", "name") in operator_roles or subject["name"].endswith("kuberay-operator"))
    )


def _deployed_accounts(reader: Reader) -> list[str]:
    """Find the operator by its labels, as an operator for only some namespaces has no ClusterRoleBinding."""
    return _user_names(
        (
            deployment["metadata"]["namespace"],
            text_at(deployment, "spec", "template", "spec", "serviceAccountName") or "default",
        )
        for label in _OPERATOR_LABELS
        for deployment in reader.everywhere("deployments", "/apis/apps/v1/deployments", labelSelector=label) or ()
    )


def _grants(role: Object, verb: str, resource: str) -> bool:
    return any(verb in rule["verbs"] and resource in list_at(rule, "resources") for rule in list_at(role, "rules"))


def _user_names(accounts: Iterable[tuple[str, str]]) -> list[str]:
    return sorted({f"system:serviceaccount:{namespace}:{name}" for namespace, name in accounts})
