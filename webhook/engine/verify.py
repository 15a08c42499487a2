"""The bounds of a whole workload: its queue, labels, deadline and totals. A pod's are in `verify_pod.py`.

`verify` checks both on an object as it stands, and runs no mutation.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from webhook.engine import concern, render, verify_pod
from webhook.engine.inheritance import Inheritance
from webhook.engine.match import Match, Matcher
from webhook.hardware import claims, holding
from webhook.hardware.claims import Inventory
from webhook.hardware.facts import Facts
from webhook.hardware.resolve import possible_models
from webhook.kinds.pod_sets import WORKLOAD, PodSet, faults_in
from webhook.kinds.workload_kind import WorkloadKind
from webhook.kube import quantity
from webhook.kube.fields import LABELS, Field
from webhook.kube.objects import Object
from webhook.mutations.workload import WorkloadUnderEdit
from webhook.notes import Note
from webhook.policy.annotations import annotations_in
from webhook.policy.plan import Plan
from webhook.policy.policy_set import PolicySet
from webhook.policy.rules import DEADLINE, QUEUE_PRIORITIES, QUEUES, REQUIRED_LABELS, Cap
from webhook.rank import Rank
from webhook.record import kueue
from webhook.record.authorship import with_own_labels
from webhook.record.resource import PRIORITY, QUEUE, can_open

TOTALS = ("accelerators", "cpu", "memory", "pods")
# For each of Kueue's labels: its name in messages, its setting and its bound.
_OF_KUEUE = {QUEUE: ("queue", "queue", QUEUES), PRIORITY: ("queue priority", "queuePriority", QUEUE_PRIORITIES)}


def verify(document: Object, policies: PolicySet, namespace: str, *, name: str = "") -> list[Note]:
    """Word each bound that a pod or a workload breaks as it stands. `name` is that of a pod's workload, if known."""
    matcher = Matcher(policies, namespace)
    pod = matcher.table.pod_set_of(document)
    family = pod.family if pod else matcher.table.kind_of(document).family
    if family.is_general and not concern.is_of_concern(document, family, matcher.table):
        return []
    matcher.look_at(family, document)
    if not pod:
        return _workload_problems(matcher, document)
    matcher.name = name or matcher.name
    match = matcher.match_pod_set(with_own_labels(pod), annotations_in(document))
    return [problem.under(pod.title) for problem in pod_set_problems(matcher, match, pod)]


def _workload_problems(matcher: Matcher, workload: Object) -> list[Note]:
    kind = matcher.table.kind_of(workload)
    inheritance = Inheritance(workload, kind, matcher.catalog)
    groups, problems = kind.every_pod_set(workload) + kind.unpatched(workload), []
    for group in groups:
        match = matcher.match_template(group, inheritance)
        problems += [problem.under(group.title, group.path) for problem in pod_set_problems(matcher, match, group)]
    if has_own_fields(workload, kind):
        draft, plan = render.open_workload(workload, kind), matcher.plan_workload(matcher.match_workload(inheritance))
        own = queue_problems(draft, None, plan) + deadline_problems(draft, None, plan)
        if not inheritance.is_owned:
            own += label_problems(draft, None, plan)
        problems += [problem.under(WORKLOAD) for problem in own + total_problems(groups, None, plan)]
    return problems


def pod_set_problems(matcher: Matcher, match: Match, pod_set: PodSet, stored: PodSet | None = None) -> list[Note]:
    """Word each bound that a pod set breaks. What the `stored` version breaks passes, unless its author edits it."""
    if not match.policies:
        return []
    plan = matcher.plan(pod_set, match)
    problems = _breaches(pod_set, plan)
    # Kueue must be able to start and stop a workload that was admitted under other policies.
    if problems and stored and kueue.only_kueue_fields_differ(stored.pod, pod_set.pod):
        known = _breaches(stored, plan)
        problems = [problem for problem in problems if problem not in known]
    return list(dict.fromkeys(problems))


def _breaches(pod_set: PodSet, plan: Plan) -> list[Note]:
    if faults := faults_in(pod_set):
        return [Note(str(fault)) for fault in faults]
    pod = render.open_pod(pod_set)
    verify_pod.check(pod, plan)
    return pod.problems


def has_own_fields(workload: Object, kind: WorkloadKind) -> bool:
    """Whether a policy's `workload` section applies. The owner's queue and totals cover a part of another workload."""
    return kind.family.admits_workloads and can_open(workload, kind) and not kind.is_part(workload)


def queue_problems(workload: WorkloadUnderEdit, stored: WorkloadUnderEdit | None, plan: Plan) -> list[Note]:
    """Word what is wrong with a workload's queue and its priority there. What is stored may stay."""
    problems: list[Note] = []
    for field, (title, key, bound) in _OF_KUEUE.items():
        name, chosen = workload.get(field), plan.settings.get(key)
        for other in sorted(_on_pods(workload, field) - _on_pods(stored, field) - {name}):
            problems += (Note(f"{title} {other} {why}") for why in plan.why_not_allowed(bound, other, chosen))
        if stored and name == stored.get(field):
            continue
        if stored and chosen and chosen.rank is Rank.OVERRIDE and name != chosen.value:
            problems.append(chosen.note(f"the {title} cannot be edited to another. Leave the label as it is."))
        if name is not None and (field == QUEUE or workload.writer(field) is not Rank.API_SERVER):
            reasons = plan.why_not_allowed(bound, str(name), chosen)
            problems += (Note(f"{title} {name} {why}", workload.cause_of(field)) for why in reasons)
    return problems


def _on_pods(workload: WorkloadUnderEdit | None, label: Field) -> set[str]:
    """Return the values that one of Kueue's labels has in the templates, for a kind that Kueue queues pod by pod."""
    pod_sets = workload.kind.templates(workload.original) if workload and workload.kind.queues_pods else ()
    return {pod_set.labels[label.key] for pod_set in pod_sets if label.key in pod_set.labels}


def label_problems(workload: WorkloadUnderEdit, stored: WorkloadUnderEdit | None, plan: Plan) -> list[Note]:
    """Word each required label that a workload lacks, unless the stored one lacks it too."""
    return [
        Note(f"{bound.cause} requires the label {key}. Give it a value in the resource's own metadata.labels.")
        for bound in plan.name_lists.get(REQUIRED_LABELS, ())
        for key in bound.names
        if workload.get(LABELS(key)) in (None, "") and (stored is None or stored.get(LABELS(key)) not in (None, ""))
    ]


def deadline_problems(workload: WorkloadUnderEdit, stored: WorkloadUnderEdit | None, plan: Plan) -> list[Note]:
    """Word each cap that a workload's deadline is above. A deadline that is no longer than the stored one passes."""
    seconds, before = workload.deadline(), stored.deadline() if stored else 0
    if before is None or (seconds is not None and seconds <= before):
        return []
    has = f"activeDeadlineSeconds {seconds}" if seconds else "a job with no activeDeadlineSeconds"
    return [
        Note(f"{has} is above the maximum of {cap.cause}. Set at most {cap.most // quantity.UNIT}.")
        for cap in plan.caps
        if cap.resource == DEADLINE and (seconds is None or seconds * quantity.UNIT > cap.most)
    ]


class Part(NamedTuple):
    """One group's part of a total: the amount in each pod, and the most pods, which is None if nothing limits them."""

    title: str
    amount: int
    pods: int | None


def parts_of(pod_sets: Iterable[PodSet], resource: str, inventory: Inventory) -> list[Part]:
    """List the pod sets that have any of a resource."""
    parts = (Part(pod_set.title, amount_of(pod_set, resource, inventory), pod_set.pods.most) for pod_set in pod_sets)
    return [part for part in parts if part.amount and part.pods != 0]


def amount_of(pod_set: PodSet, resource: str, inventory: Inventory) -> int:
    """Return what one pod adds to a total, in thousandths."""
    if faults_in(pod_set):
        return 0
    if resource == "pods":
        return quantity.UNIT
    if resource == "accelerators":
        return holding.total(pod_set.pod, inventory)
    if resource in TOTALS:
        return verify_pod.size_of(render.open_pod(pod_set), resource)
    model, held = inventory.catalog.models.get(resource), holding.total(pod_set.pod, inventory)
    may_get_it = model and held and possible_models(Facts.of(render.open_pod(pod_set), inventory), [model])
    return held if may_get_it else 0


def capped_totals(plan: Plan) -> list[str]:
    """Name the resources and the models that have a cap on their total."""
    capped = {cap.resource for cap in plan.caps} - {DEADLINE}
    return [*(name for name in TOTALS if name in capped), *sorted(capped.difference(TOTALS))]


def total_of(parts: Iterable[Part]) -> float:
    """Return the sum in thousandths, which is infinite if any part has no limit."""
    return sum(math.inf if part.pods is None else part.amount * part.pods for part in parts)


def raises_a_total(pod_sets: list[PodSet], stored: list[PodSet], plan: Plan) -> bool:
    """Whether an update raises any total that has a cap."""
    return any(
        total_of(parts_of(pod_sets, resource, plan)) > total_of(parts_of(stored, resource, plan))
        for resource in capped_totals(plan)
    )


def total_problems(pod_sets: list[PodSet], stored: list[PodSet] | None, plan: Plan) -> list[Note]:
    """Word each cap that a total is above. A total that is no more than the stored one passes."""
    problems = _unread_claims(pod_sets, stored or [], plan)
    for resource in capped_totals(plan):
        parts = parts_of(pod_sets, resource, plan)
        total = total_of(parts)
        exceeded = [cap for cap in plan.caps if cap.resource == resource and total > cap.most]
        if exceeded and (stored is None or total > total_of(parts_of(stored, resource, plan))):
            problems += [too_much(parts, cap) for cap in exceeded]
    return problems


def _unread_claims(pod_sets: list[PodSet], stored: list[PodSet], plan: Plan) -> list[Note]:
    """Word each new claim that keeps the accelerators from being added up for a cap."""
    cap = next((cap for cap in plan.caps if cap.resource not in ("cpu", "memory", "pods", DEADLINE)), None)
    if cap is None:
        return []
    now, before = (
        [why for one in version if not faults_in(one) for why in claims.unread_in(one.pod["spec"], plan)]
        for version in (pod_sets, stored)
    )
    return [Note(f"{cap.cause} cannot be checked, as {why}") for why in dict.fromkeys(now) if why not in before]


def too_much(parts: list[Part], cap: Cap) -> Note:
    name = cap.resource
    limit = f"{cap.cause} allows {quantity.spell(name, cap.most)} {name} in all"
    if endless := [part.title for part in parts if part.pods is None]:
        return Note(f"{endless[0]} autoscales with no maxReplicas, and {limit}. Set its maxReplicas.")
    terms = " + ".join(f"{part.pods} x {quantity.readable(name, part.amount)} ({part.title})" for part in parts)
    said = f"{name} {quantity.readable(name, int(total_of(parts)))} in all is above the maximum: {limit}."
    rule = "" if name in TOTALS else f" A group counts if it may get {name}, as one that names no model may."
    return Note(f"{said} It is {terms}. Lower a maxReplicas or a size.{rule}")
