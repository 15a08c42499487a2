"""Judges the ways in which a running workload grows while its own templates stay as they are.

A pod can be resized, a workload scaled through its subresource, and a cluster that a job or a service owns can be
edited. Each is refused only if it raises an amount that is then above its bound. The totals need objects that the
review lacks, so those are read from the cluster, but only where a policy limits growth.
"""

from collections.abc import Iterable, Sequence

from webhook import families
from webhook.engine import concern, render, verify, verify_pod
from webhook.engine.inheritance import Inheritance
from webhook.engine.match import Matcher
from webhook.engine.outcome import Outcome
from webhook.kinds import Family
from webhook.kinds.pod_sets import WORKLOAD, PodSet, faults_in
from webhook.kinds.workload_kind import WorkloadKind
from webhook.kube import selectors
from webhook.kube.editor import Editor
from webhook.kube.objects import Object, count_at, list_at, name_of, text_at
from webhook.kube.pods import DEPLOYMENTS_LABEL
from webhook.kube.store import is_name
from webhook.notes import Cause, Note
from webhook.policy.annotations import annotations_in
from webhook.policy.plan import Plan
from webhook.policy.policy_set import PolicySet
from webhook.policy.rules import Policy
from webhook.record.authorship import with_own_labels
from webhook.text import either

UNREAD = "its totals were not checked, as raypolicy could not read the workload."
_RESIZABLE = ("cpu", "memory")


def is_limited(policies: Iterable[Policy]) -> bool:
    return any(policy.limits_growth for policy in policies)


def has_totals(policies: Iterable[Policy]) -> bool:
    return any(policy.has_totals for policy in policies)


def scaled(workload: Object, kind: WorkloadKind, scale: Object) -> Object:
    """Return a workload as an update of its `scale` subresource leaves it."""
    editor = Editor(workload)
    editor.set(kind.scale_path, count_at(scale, "spec", "replicas") or 0)
    return editor.document


def of_retired_models(group: PodSet, stored: PodSet, plan: Plan) -> list[Note]:
    """Word why a group may not get more pods, if it can get no model that is allowed today."""
    if not plan.allowed_models or faults_in(group):
        return []
    if not (retired := verify_pod.retired_models(render.open_pod(group), plan)):
        return []
    cause = Cause.joint(bound.cause for bound in plan.allowed_models)
    said = f"{either([model.name for model in retired])} is no longer allowed by {cause}."
    fix = f"It may keep its {stored.pods.most} pods. For more, ask for an allowed model."
    return [Note(f"{said} {fix}").under(group.title, group.path)]


def check_resize(outcome: Outcome, matcher: Matcher, pod_set: PodSet, stored: PodSet) -> None:
    """Judge a pod's new sizes by its own caps, and by the totals of its workload."""
    if pod_set.family.is_general and pod_set.family.admits_workloads:
        [resource], matcher.name = pod_set.family.resources.values(), _general_workload_name(pod_set)
        path = f"{resource.path(matcher.namespace)}/{matcher.name}" if is_name(matcher.name) else None
    else:
        path = _owner_path(pod_set.document, matcher)
    match = matcher.match_pod_set(with_own_labels(pod_set), annotations_in(pod_set.document))
    if not match.policies or faults_in(pod_set) or faults_in(stored):
        return
    pod, before = render.open_pod(pod_set), render.open_pod(stored)
    verify_pod.check_caps(pod, matcher.plan(pod_set, match), before)
    # What is wrong with the annotations of a pod that runs is no reason to keep its size.
    outcome.report(pod_set, match._replace(problems=[], warnings=[]), pod)
    raised = [name for name in _RESIZABLE if verify_pod.size_of(pod, name) > verify_pod.size_of(before, name)]
    if not (raised and path and has_totals(matcher.covering)):
        return
    workload = matcher.store.read(path)
    selector = workload and selectors.as_query(matcher.table.kind_of(workload).pod_selector(workload))
    listed = matcher.store.read(f"/api/v1/namespaces/{matcher.namespace}/pods", selector) if selector else None
    if not (workload and listed):
        outcome.warnings.append(Note(UNREAD))
        return
    others = [other for other in list_at(listed, "items") if name_of(other) != name_of(pod_set.document)]
    starters = starters_of(workload, matcher)
    outcome.problems += _running_totals(matcher, workload, starters, [*others, pod_set.document], raised)


def _general_workload_name(pod_set: PodSet) -> str:
    """Take the name from the kind's label, or else from the owner. A Deployment's ReplicaSet has a hash after it."""
    if name := pod_set.labels.get(pod_set.family.labels.workload):
        return name
    owner = text_at(pod_set.document, "metadata", "ownerReferences", 0, "name")
    return owner.removesuffix(f"-{pod_set.labels.get(DEPLOYMENTS_LABEL, '')}")


def starters_of(cluster: Object, matcher: Matcher) -> list[PodSet]:
    """Return the pod that starts the job to which a cluster belongs, as it counts in the same totals."""
    path = _owner_path(cluster, matcher)
    return _starters_in(matcher.store.read(path) if path else None, matcher.table)


def breaches(workload: Object, cluster: Object, pods: Sequence[Object], policies: PolicySet) -> list[Note]:
    """Word each bound that is broken by the pods that run for a workload, in the cluster that they are made from."""
    matcher = Matcher(policies, text_at(cluster, "metadata", "namespace"))
    kind = matcher.table.kind_of(workload)
    if not kind.family.is_general:
        name = name_of(workload)
        found = [problem for pod in pods for problem in verify.verify(pod, policies, matcher.namespace, name=name)]
        found += _running_totals(matcher, cluster, _starters_in(workload, matcher.table), pods)
    elif concern.is_of_concern(workload, kind.family, matcher.table):
        found = verify.verify(workload, policies, matcher.namespace)
        found += _above_caps(matcher, workload, pods) + _running_totals(matcher, workload, [], pods, _RESIZABLE)
    else:
        found = []
    return list(dict.fromkeys(found))


def _above_caps(matcher: Matcher, workload: Object, pods: Sequence[Object]) -> list[Note]:
    """Word each cap that a general workload's pods are above. They may have been resized since they were made."""
    family, problems = matcher.table.kind_of(workload).family, []
    matcher.look_at(family, workload)
    for pod_set in _of_family(pods, family, matcher):
        match = matcher.match_pod_set(with_own_labels(pod_set), annotations_in(pod_set.document))
        pod = render.open_pod(pod_set)
        verify_pod.check_caps(pod, matcher.plan(pod_set, match))
        problems += [problem.under(pod_set.title) for problem in pod.problems]
    return problems


def _of_family(pods: Iterable[Object], family: Family, matcher: Matcher) -> list[PodSet]:
    """Read the pods that show their group. One from a general template that was never admitted does not."""
    return [one for one in map(matcher.table.pod_set_as_made, pods) if one.family is family and not faults_in(one)]


def _starters_in(workload: Object | None, table: families.Table) -> list[PodSet]:
    return [pod_set for pod_set in table.every_pod_set(workload) if not pod_set.is_node] if workload else []


def _owner_path(document: Object, matcher: Matcher) -> str | None:
    for owner in list_at(document, "metadata", "ownerReferences"):
        kind, name = matcher.table.find(owner), text_at(owner, "name")
        if kind and kind.family.admits_workloads and not kind.family.is_general and is_name(name):
            return f"{kind.resource.path(matcher.namespace)}/{name}"
    return None


def _running_totals(
    matcher: Matcher, cluster: Object, starters: list[PodSet], pods: Sequence[Object], resources: Sequence[str] = ()
) -> list[Note]:
    """Word each total that is above its cap: every group at its largest, and what pods have beyond their template.

    If any `resources` are named, only those are added up.
    """
    kind = matcher.table.kind_of(cluster)
    matcher.look_at(kind.family, cluster)
    plan = matcher.plan_workload(matcher.match_workload(Inheritance(cluster, kind, matcher.catalog)))
    groups, problems = kind.templates(cluster) + kind.unpatched(cluster) + starters, []
    for resource in resources or verify.capped_totals(plan):
        if caps := [cap for cap in plan.caps if cap.resource == resource]:
            parts = verify.parts_of(groups, resource, plan)
            if excess := _excess(groups, _of_family(pods, kind.family, matcher), resource, plan):
                parts.append(verify.Part("what its pods have beyond their templates", excess, 1))
            problems += [verify.too_much(parts, cap) for cap in caps if verify.total_of(parts) > cap.most]
    return [problem.under(WORKLOAD) for problem in problems]


def _excess(groups: list[PodSet], pods: Iterable[PodSet], resource: str, plan: Plan) -> int:
    sizes = {group.title: verify.amount_of(group, resource, plan) for group in groups}
    return sum(max(0, verify.amount_of(pod, resource, plan) - sizes.get(pod.title, 0)) for pod in pods)
