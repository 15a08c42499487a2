"""Runs all the checks, and has those on pods and workloads: the missed, the blocked and the waiting."""

from collections.abc import Callable, Iterable, Iterator

from webhook import stand_ins
from webhook.cluster import installation
from webhook.cluster.api import FORBIDDEN, ClusterError
from webhook.diagnosis import names
from webhook.diagnosis.doctor import Finding, fleet, install
from webhook.diagnosis.listing import installed_families
from webhook.diagnosis.preview import Previewer
from webhook.diagnosis.survey import Survey
from webhook.engine import Outcome, concern, differences
from webhook.kinds import Family
from webhook.kube.objects import Object, key_of, text_at
from webhook.policy import loader
from webhook.record.format import has_record
from webhook.text import listed


def examine(
    previewer: Previewer, track: Callable[[list[Object]], Iterable[Object]]
) -> tuple[list[Finding], Object | None]:
    """Run each check that the caller has the rights for.

    Return the findings, and a catalog that would match the nodes if the present one does not.
    """
    reader, installed, api = previewer.reader, previewer.installed, previewer.reader.api
    is_hidden = reader.everywhere(installation.WHAT, installation.PATH) is None
    served = _served_families(previewer)
    survey = Survey(reader, previewer.table, served)
    if survey.pods is None and reader.namespace is None:
        reader.unread = {"pods in all namespaces": reader.unread.pop("pods")} | reader.unread
        reader.namespace, survey = api.namespace, Survey(reader, previewer.table, served)
    if survey.pods is None and survey.node_list is None and is_hidden:
        raise ClusterError(reader.unread["pods"], FORBIDDEN)
    survey.keep_listable_families()
    findings, revision = install.check_webhook(api, installed, reader.namespace or "default", is_hidden=is_hidden)
    if not previewer.are_given:
        findings.append(install.check_policies(previewer, revision, is_hidden=is_hidden))
        if not (is_hidden or (installed and installed.config_map)):
            previewer.policies = loader.load(None)
    if installed:
        findings += install.check_operators(reader, installed, served)
    catalog = None
    if previewer.policies and survey.node_list is not None:
        found, catalog = fleet.check(reader, survey.node_list, previewer.policies)
        findings += found
    if survey.pods is not None:
        findings += _check_pods(track(survey.pods), survey, previewer)
    findings += _blocked_workloads(survey)
    findings += _missing_names(survey, previewer)
    if previewer.policies:
        findings += _workloads_at_odds(survey, previewer)
        findings += _outdated_workloads(survey, previewer)
    findings += _unserved_stand_ins(survey, relay_is_off=installed is not None and not installed.relays)
    findings += (Finding("unknown", "rights", what, f"not checked: {cause}") for what, cause in reader.unread.items())
    return findings, catalog


def _served_families(previewer: Previewer) -> list[Family]:
    """List the families that the install serves, less those whose API the cluster lacks."""
    if previewer.installed is None:
        return [previewer.table.default]
    present = installed_families(previewer.reader, previewer.table)
    served = (previewer.table.families[one.name] for one in previewer.installed.families_among(previewer.kinds))
    return [family for family in served if family in present or not family.admits_workloads]


def _check_pods(pods: Iterable[Object], survey: Survey, previewer: Previewer) -> list[Finding]:
    """Report each pod that was missed or is Pending. Without policies, a missed pod cannot be told."""
    policies, installed = previewer.policies, previewer.installed
    findings, total, titles = [], 0, {survey.table.default.title: None}
    excluded = installed.excluded_namespaces if installed else set()
    for pod_set in map(survey.table.pod_set_as_made, pods):
        total += 1
        titles["other" if pod_set.family.is_general else pod_set.family.title] = None
        namespace, name = key_of(pod_set.pod)
        subject = f"{namespace}/{name}"
        is_sent = not (pod_set.family.is_general and concern.is_part(pod_set.pod, survey.table))
        if policies and is_sent and namespace not in excluded and not has_record(pod_set.pod):
            findings += _missed(previewer.replacement_of(pod_set), subject)
        elif namespace not in excluded and (lost := differences.lost_changes(pod_set)):
            said = f"it has a record, but has lost {listed(lost)}. Delete it once its workload is repaired."
            findings.append(Finding("fault", "missed", subject, said))
        if not text_at(pod_set.pod, "spec", "nodeName"):
            reason = survey.why_unscheduled(pod_set)
            findings.append(Finding("fault" if reason.is_fault else "unknown", "pending", subject, reason.text))
    summary = f"{total} {' and '.join(titles)} pods; {'none was missed and ' if policies else ''}none waits for a node"
    return findings or [Finding("ok", "pods", "", summary)]


def _blocked_workloads(survey: Survey) -> Iterator[Finding]:
    """Report each workload for which the operator cannot create a cluster or a pod, or whose containers fail."""
    for workload in survey.workloads:
        state, reasons = survey.status_of(workload)
        if state in ("blocked", "failing"):
            yield Finding("fault", state, _subject(workload), " ".join(reasons))


def _missing_names(survey: Survey, previewer: Previewer) -> Iterator[Finding]:
    """Report each queue, priority class and account that a workload or a policy names and the cluster lacks."""
    for workload in survey.workloads:
        for said in survey.missing_names(workload):
            yield Finding("fault", "names", _subject(workload), said)
    if previewer.policies:
        for problem in names.missing_for_policies(previewer.policies, previewer.reader.api):
            yield Finding("warning", "names", problem.file, problem.message)


def _workloads_at_odds(survey: Survey, previewer: Previewer) -> Iterator[Finding]:
    """Report each workload that belongs elsewhere, runs above a bound, or could not replace a lost pod."""
    for workload in survey.workloads:
        subject = _subject(workload)
        if said := previewer.misplacement(workload):
            yield Finding("warning", "misplaced", subject, said)
        for said in previewer.above_bounds(workload, survey):
            yield Finding("warning", "bounds", subject, f"it runs above a bound: {said}")
        if said := previewer.refusal_of_new_pods(workload, survey):
            yield Finding("warning", "replacements", subject, f"a lost pod would not be replaced: {said}")


def _outdated_workloads(survey: Survey, previewer: Previewer) -> Iterator[Finding]:
    """Report each workload that lacks what its policies give. After a policy edit that is no fault."""
    for workload in survey.workloads:
        if stand_ins.is_stand_in(workload) or survey.table.kind_of(workload).is_finished(workload):
            continue
        if (found := previewer.preview(workload)).policy == "outdated":
            said = f"{found.lack} This repairs it, and can restart it: {previewer.repair_of(workload)}"
            if found.unpatched:
                yield Finding("fault", "unpatched", _subject(workload), said)
            else:
                yield Finding("warning", "outdated", _subject(workload), said)


def _subject(resource: Object) -> str:
    return f"/{resource['kind']}/".join(key_of(resource))


def _unserved_stand_ins(survey: Survey, *, relay_is_off: bool) -> list[Finding]:
    fix = "Set the chart's relay.enabled to true." if relay_is_off else "Check that the relay runs, and read its log."
    return [
        Finding("fault", "relay", _subject(resource), f"no relay serves this stand-in. {fix}")
        for resource in survey.resources
        if stand_ins.is_stand_in(resource) and not survey.table.kind_of(resource).is_finished(resource)
        if relay_is_off or survey.relayed.is_unserved(resource)
    ]


def _missed(outcome: Outcome, subject: str) -> list[Finding]:
    if outcome.problems:
        advice = "Do not delete it, as its replacement would be refused too. Edit its workload, or the policy, first."
        today = f"today it would be refused: {outcome.refusal} {advice}"
    elif outcome.patch():
        fields = dict.fromkeys(change.field for report in outcome.pods for change in report.changes)
        today = f"today's policies would change {listed(fields)}. Delete it to have it made again."
    else:
        return []
    cause = "missed: it was created before its policy or while the webhook was down"
    return [Finding("fault", "missed", subject, f"{cause}; {today}")]
