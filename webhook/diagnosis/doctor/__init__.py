"""Read-only checks of a live cluster: the install, the catalog against the nodes and flavors, and the pods."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from webhook.cluster import installation
from webhook.cluster.api import FORBIDDEN, Api, ClusterError
from webhook.cluster.installation import Installation
from webhook.diagnosis.doctor import flavors, fleet, install, operators, pods, shares
from webhook.diagnosis.doctor.finding import Finding
from webhook.diagnosis.reader import Reader
from webhook.diagnosis.survey import Survey
from webhook.families import RAY
from webhook.kube.objects import Object
from webhook.policy.policy_set import PolicySet


class Diagnosis(NamedTuple):
    """All that `doctor` reports."""

    findings: list[Finding]
    # A catalog that would match the nodes, if the present one does not.
    catalog: Object | None


def examine(
    api: Api, policies: PolicySet | None, namespace: str | None, track: Callable[[list[Object]], Iterable[Object]]
) -> Diagnosis:
    """Run each check that the caller has the rights for. None means the install's policies, or every namespace."""
    reader = Reader(api, namespace)
    configurations = reader.everywhere(installation.WHAT, installation.PATH)
    installed = Installation.among(configurations)
    families = installed.families if installed else [RAY]
    survey = Survey(reader, families)
    if survey.pods is None and namespace is None:
        reader.unread = {"pods in all namespaces": reader.unread.pop("pods")} | reader.unread
        reader.namespace, survey = api.namespace, Survey(reader, families)
    if survey.pods is None and survey.node_list is None and configurations is None:
        raise ClusterError(reader.unread["pods"], FORBIDDEN)
    findings, revision = install.check(api, installed, reader.namespace or "default", is_hidden=configurations is None)
    if policies is None:
        policies, source = install.served_policies(api, installed, revision, is_hidden=configurations is None)
        findings.append(source)
    if installed:
        findings += operators.check(reader, installed)
    catalog = None
    if policies and survey.node_list is not None:
        found, catalog = fleet.check(survey.node_list, policies)
        mismatches, catalog = flavors.check(survey.queues.flavors or {}, survey.node_list, policies.catalog, catalog)
        divisions, catalog = shares.check(survey.node_list, policies.catalog, catalog)
        findings += found + mismatches + divisions
    if survey.pods is not None:
        findings += pods.check(
            track(survey.pods), survey, policies, installed.excluded_namespaces if installed else set()
        )
    findings += pods.blocked_workloads(survey)
    findings += pods.workloads_at_odds(survey, policies, installed) if policies else ()
    findings += pods.unserved_stand_ins(survey, relay_is_off=installed is not None and not installed.relays)
    findings += (Finding("unknown", "rights", what, f"not checked: {cause}") for what, cause in reader.unread.items())
    return Diagnosis(findings, catalog)
