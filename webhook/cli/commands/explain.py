"""`raypolicy explain` shows each change with its cause."""

import base64
import json
import sys
from dataclasses import replace
from pathlib import Path

import click

from webhook import families
from webhook.cli import inputs, options
from webhook.cli.options import Source
from webhook.cli.output import cell, heading, print_json, say, status, table, track
from webhook.engine import Outcome, PodReport, concern
from webhook.engine.match import Matcher
from webhook.files.manifests import Manifest
from webhook.files.source import InputError
from webhook.hardware import holding
from webhook.kinds.pod_sets import WORKLOAD, PodSet, faults_in, title_of
from webhook.kube.draft import Change
from webhook.kube.objects import Object, dig, key_of, list_at, map_at, text_at
from webhook.policy.policy_set import PolicySet
from webhook.policy.rules import OUTSIDE_ALL, Policy
from webhook.record.authorship import Authorship, with_own_labels
from webhook.record.resource import ResourceDraft
from webhook.text import listed, one_line

_MOST_UNMATCHED_SHOWN = 20
_TIMEOUT_SECONDS = 10


@click.command("explain")
@options.files
@options.source()
@options.namespace()
@click.option("--server", metavar="URL", help="Ask this running `raypolicy serve`, in place of reading policies.")
@click.option("--cacert", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="The server's authority.")
@options.output()
def command(
    files: tuple[str, ...], source: Source, namespace: str | None, output: str, server: str | None, cacert: Path | None
) -> None:
    """Show each change with its cause, and why other policies did not match.

    For a live object, the changes are those in its record: what was done when it was stored.

    \b
    Examples:
      raypolicy explain cluster.yaml --policies policies/ -n research
      kubectl get pod my-worker -o yaml | raypolicy explain - --policies policies/
    """
    if (server and source.is_given) or (cacert and not server):
        raise click.UsageError("--server has its own policies, and --cacert is for it. Give policies, or a server.")
    manifests = inputs.read_manifests(files)
    policies = source.load(manifest.content for manifest in manifests)
    default, chosen = source.default_namespace(), track(manifests, "Explaining")
    if server:
        explained = (_explain_answer(manifest, policies, server, cacert, namespace) for manifest in chosen)
    else:
        explained = (_explain(manifest, policies, namespace, default, are_given=source.is_given) for manifest in chosen)
    reports = [report for report in explained if report["pods"] or report["warnings"]]
    if output == "json":
        print_json(reports)
    else:
        for report in reports:
            _print(report)
    if not reports:
        say("Nothing to explain: there is no workload or pod that concerns raypolicy.", err=True)
    if any(report["refused"] and not report["live"] for report in reports):
        sys.exit(1)


def _explain(
    manifest: Manifest, policies: PolicySet, namespace: str | None, default: str, *, are_given: bool
) -> Object:
    """Report on one object. Unless policies `are_given`, a live object is explained by its record alone."""
    content = manifest.content
    is_live = any(dig(content, ("metadata", key)) for key in ("uid", "resourceVersion"))
    if is_live and not are_given:
        policies = _without_policies(policies)
    outcome = inputs.decide_on(content, policies, namespace, default)
    warnings: list[str] = list(outcome.warnings) if are_given or not is_live else []
    if is_live:
        warnings += _about_running_pods(content, policies)
    warnings += _why_not_sent(outcome, policies)
    shown = content if is_live else outcome.result
    reports = [_as_matched(report, shown, policies) for report in outcome.pods]
    return {
        "object": manifest.title,
        "file": manifest.file,
        "line": manifest.line_of(),
        "namespace": outcome.namespace,
        "movedBy": outcome.moved_by,
        "live": is_live,
        "refused": [str(inputs.located(manifest, problem, policies)) for problem in outcome.problems],
        "warnings": warnings,
        "audit": outcome.audit,
        "pods": [_explain_pod(report, reports, shown, outcome.namespace, policies) for report in reports],
    }


def _explain_answer(
    manifest: Manifest, policies: PolicySet, server: str, cacert: Path | None, namespace: str | None
) -> Object:
    """Report on one object by the record that a running server writes."""
    import jsonpatch

    namespace = text_at(manifest.content, "metadata", "namespace") or namespace or "default"
    content = inputs.with_typos_mended(manifest.content, families.table(policies.kinds))
    response = _ask_server(server, cacert, content, namespace)
    patch = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    patched = replace(manifest, content=jsonpatch.apply_patch(content, patch))
    return _explain(patched, _without_policies(policies), None, namespace, are_given=False) | {
        "live": False,
        "refused": [] if response["allowed"] else [text_at(response, "status", "message")],
        "warnings": [warning.removeprefix("raypolicy: ") for warning in list_at(response, "warnings")],
    }


def _without_policies(policies: PolicySet) -> PolicySet:
    empty = PolicySet((), policies.catalog, revision="", places={}, warnings=[], kinds=policies.kinds)
    return empty.with_store(policies.store)


def _why_not_sent(outcome: Outcome, policies: PolicySet) -> list[str]:
    """Word why a policy that names one of Kubernetes' own kinds has not reached an object of that kind."""
    table, content = families.table(policies.kinds), outcome.original
    found = table.find(content) or table.pod_set_of(content)
    if outcome.pods or not (found and found.family.is_built_in) or concern.is_of_concern(content, found.family, table):
        return []
    is_named = any(found.family.title in policy.kinds for policy in policies.covering(outcome.namespace))
    return ["no policy reaches it, as it has no raypolicy.dev/ annotation and holds no device."] if is_named else []


def _about_running_pods(content: Object, policies: PolicySet) -> list[str]:
    kind = families.table(policies.kinds).find(content)
    if not (kind and (groups := [group for group in kind.templates(content) if not faults_in(group)])):
        return []
    gpus = sum(group.pods.now * holding.total(group.pod, Matcher(policies, key_of(content)[0])) for group in groups)
    return kind.about_running_pods(content, gpus)


def _pod_set_of(report: PodReport, document: Object, policies: PolicySet) -> PodSet | None:
    pod_sets = families.table_for(policies, key_of(document)[0]).every_pod_set(map_at(document, *report.wrapped_at))
    return next((pod_set for pod_set in pod_sets if pod_set.key == (report.role, report.group)), None)


def _as_matched(report: PodReport, document: Object, policies: PolicySet) -> PodReport:
    """Return a report with the labels that a podSelector saw, which leave out those that a policy gave."""
    pod_set = _pod_set_of(report, document, policies)
    return report._replace(labels=with_own_labels(pod_set).labels) if pod_set else report


def _explain_pod(
    report: PodReport, reports: list[PodReport], document: Object, namespace: str, policies: PolicySet
) -> Object:
    """Report on one of the `reports`: a pod set, or a workload's own fields."""
    changes = []
    pod_set = _pod_set_of(report, document, policies)
    judged_by = [report]
    if report.role == WORKLOAD:
        # A policy reaches a workload through its groups, whatever labels the workload has itself.
        groups = [one for one in reports if one.wrapped_at == report.wrapped_at and one.role not in OUTSIDE_ALL]
        judged_by = groups or judged_by
        workload = map_at(document, *report.wrapped_at)
        draft = ResourceDraft(workload, families.table(policies.kinds).kind_of(workload))
        changes = [_explain_change(one, policies, holds=one in draft.changes) for one in draft.recorded]
    elif pod_set and not faults_in(pod_set):
        authorship = Authorship.read(pod_set)
        changes = [_explain_change(one, policies, holds=authorship.is_in_effect(one)) for one in authorship.claimed]
    unmatched = [
        {"policy": other.name, "place": str(other.place), "reason": _why_not_any(other, judged_by, namespace, policies)}
        for other in policies.by_name.values()
        if other not in report.policies and other.team in (None, namespace)
    ]
    names = [policy.name for policy in report.policies]
    missed = [
        {"entry": cause, "place": str(policies.places[cause]), "reason": reason}
        for cause, reason in report.missed_entries().items()
    ]
    return {"pod": report.title, "policies": names, "changes": changes, "unmatched": unmatched, "missed": missed}


def _why_not_any(policy: Policy, reports: list[PodReport], namespace: str, policies: PolicySet) -> str:
    """Word why a policy is applied to none of some pod sets, and name those only if their reasons differ."""
    reasons = {title_of(report.role, report.group): _why_not(policy, report, namespace, policies) for report in reports}
    if len(distinct := set(reasons.values())) == 1:
        return distinct.pop()
    return "; ".join(f"for {title}, {reason}" for title, reason in reasons.items())


def _why_not(policy: Policy, report: PodReport, namespace: str, policies: PolicySet) -> str:
    if reason := policy.why_not(namespace, report.labels, report.intent):
        return reason
    if not policy.team and (reason := policies.why_not(policy, namespace, report.labels, report.intent)):
        return reason
    if reason := policy.why_not_for(report.subject):
        return reason
    if report.role in OUTSIDE_ALL and report.role not in (WORKLOAD, *policy.roles):
        return f"it has no {report.role} section, and `all` does not reach the {report.role}"
    if policy.audit:
        return "it is in audit mode"
    if policy.relaxes:
        return f"it relaxes {listed(policy.relaxes)}, of which none matches"
    if not policy.team:
        return "it did not match the pod as its author wrote it"
    for other in policies.covering(namespace):
        if other.allows_teams and not other.team:
            return f"policy {other.name} would allow team policies, but {_why_not(other, report, namespace, policies)}"
    return "no RayPolicy that matches this pod has allowTeamPolicies: true"


def _explain_change(change: Change, policies: PolicySet, *, holds: bool) -> Object:
    field, old, new, cause = change
    places = [str(policies.places[source]) for source in cause.sources if source in policies.places]
    return {"field": field, "before": old, "after": new, "cause": cause, "places": places, "holds": holds}


def _print(report: Object) -> None:
    sent = f", sent there by {report['movedBy']}" if report["movedBy"] else ""
    live = " (live: from its record)" if report["live"] else ""
    heading(f"{report['object']} in namespace {report['namespace']}{sent}{live}")
    for pod in report["pods"]:
        matching = f": policies {', '.join(pod['policies']) or 'none'}"
        title = click.style(one_line(pod["pod"]), bold=True)
        say(matching if pod["policies"] or pod["unmatched"] else "", lead=f"\n  {title}")
        if pod["changes"]:
            table(("field", "before", "after", "cause"), map(_row, pod["changes"]), indent=4)
        elif report["live"]:
            say("    No record: raypolicy did not change it.")
        elif not report["refused"]:
            say("    No change.")
        for entry in pod["missed"]:
            say(f"    Not met: {entry['entry']} at {entry['place']}: {entry['reason']}")
        for other in pod["unmatched"][:_MOST_UNMATCHED_SHOWN]:
            say(f"    Not applied: {other['policy']} ({other['place']}): {other['reason']}")
        if (more := len(pod["unmatched"]) - _MOST_UNMATCHED_SHOWN) > 0:
            say(f"    Not applied: {more} more; -o json lists them all")
    say()
    refused = click.style("would be refused today" if report["live"] else "refused", fg="red")
    for label, key in ((refused, "refused"), (status("warning"), "warnings"), ("audit", "audit")):
        for note in report[key]:
            say(one_line(note), lead=f"  {label}: ")


def _row(change: Object) -> tuple[str, ...]:
    field = change["field"]
    places = f" at {', '.join(change['places'])}" if change["places"] else ""
    after = cell(field, change["after"]) + ("" if change["holds"] else " (changed since)")
    return field, cell(field, change["before"]), after, "\n+ ".join(change["cause"].sources) + places


def _ask_server(url: str, authority: Path | None, content: Object, namespace: str) -> Object:
    """Send the review of an object's creation, and return its response. `authority` has the certificates to trust."""
    import urllib3

    from webhook.admission import API_VERSION

    request = {"uid": "explain", "operation": "CREATE", "dryRun": True, "namespace": namespace, "object": content}
    body = {"apiVersion": API_VERSION, "kind": "AdmissionReview", "request": request}
    try:
        with urllib3.PoolManager(
            ca_certs=authority and str(authority), retries=False, timeout=_TIMEOUT_SECONDS
        ) as pool:
            reply = pool.request("POST", url.removesuffix("/").removesuffix("/mutate") + "/mutate", json=body)
    except urllib3.exceptions.HTTPError as error:
        fix = "Check that the server runs at this https:// address, and that --cacert has its authority."
        raise InputError.at(url, None, f"no answer: {error}. {fix}") from None
    try:
        response = map_at(json.loads(reply.data), "response")
    except ValueError:
        response = {}
    if "allowed" not in response:
        raise InputError.at(
            url, None, f"it answered {reply.status} with no AdmissionReview. Check that it is raypolicy."
        )
    return response
