"""Decides on one pod or template: reads it, runs the mutations on its values, and verifies the result."""

from collections.abc import Mapping

from webhook import families
from webhook.engine import verify_pod
from webhook.engine.match import Matcher
from webhook.engine.outcome import Outcome
from webhook.hardware import fit, holding, reach
from webhook.kinds import Family
from webhook.kinds.pod_sets import HEAD, PodSet, faults_in
from webhook.kinds.workload_kind import WorkloadKind
from webhook.kube.fields import ACCOUNT, ANNOTATIONS, MOUNTS, REQUESTS, Field, in_container
from webhook.kube.objects import Object
from webhook.mutations import env, identity, other_containers, placement, plain, shm, sizes, volumes
from webhook.mutations.pod import Decided, Pod
from webhook.mutations.workload import WorkloadUnderEdit
from webhook.notes import Cause, Note
from webhook.policy.annotations import ACCELERATOR_NAMES, annotations_in, near_misses
from webhook.policy.plan import Plan
from webhook.policy.settings import CHOICE, COUNT, RESOURCES, ForContainers, Member, per_accelerator_key, ratio_key
from webhook.rank import Rank
from webhook.record.authorship import Authorship, with_own_labels
from webhook.record.format import CONTAINER, PREFIX, Record, write_record

_NAMED_CONTAINER = ANNOTATIONS(CONTAINER)
_SIZE_FIELDS = {
    key: REQUESTS(name) for name in RESOURCES.values() for key in (name, ratio_key(name), per_accelerator_key(name))
}


def open_pod(pod_set: PodSet) -> Pod:
    """Read a well-formed pod set as it arrived."""
    return pod_of(Authorship.read(pod_set))


def open_workload(workload: Object, kind: WorkloadKind) -> WorkloadUnderEdit:
    """Read the own fields of a workload for which `can_open` holds."""
    return families.code_of(kind.family).workload(workload, kind)


def pod_of(authorship: Authorship) -> Pod:
    return families.code_of(authorship.pod_set.family).pod(authorship)


def mutate(pod: Pod, plan: Plan, bound_account: str | None = None, stored: Pod | None = None) -> None:
    """Decide each value of a pod, and verify the result.

    `bound_account` is an account that the pod must keep, and no cap refuses an amount that `stored` has already.
    The order matters: the sizes follow the accelerator, /dev/shm the memory, and the framework all of them.
    """
    if CHOICE in plan.settings or COUNT in plan.settings:
        plan = reach.narrowed(pod, plan)
    hardware = placement.apply(pod, plan)
    grant, plan, pod.missed_entries = hardware.grant, hardware.plan, hardware.missed_entries
    if pod.is_template and (plan.fields_by_kind or plan.for_others or pod.pod_set.lacks_fields):
        plan = _without_what_operator_owns(pod, plan)
    is_node = pod.pod_set.is_node
    if not (is_node or pod.problems or holding.of_main(pod, plan).is_empty or verify_pod.unallowed_models(pod, plan)):
        fix = f"Set {PREFIX}{pod.role}.accelerator: none, or the same in a policy."
        pod.warn(f"it holds an accelerator, which it does not use and which counts against the quota. {fix}")
    if plan.for_others:
        other_containers.take_room_first(pod, plan)
    cpu_limit_is_derived = sizes.apply(pod, plan)
    if is_node:
        placement.hide_gpus(pod, plan)
    identity.apply(pod, plan, bound_account)
    plain.apply(pod, plan)
    if plan.fields_by_kind:
        env.apply(pod, plan)
        volumes.apply(pod, plan)
    if plan.for_others:
        other_containers.apply(pod, plan)
    if is_node:
        shm_budget = shm.apply(pod, plan, grant)
        pod.tell_framework(plan, Decided(grant, cpu_limit_is_derived, shm_budget))
    _warn_of_named_container(pod)
    if pod.pod_set.lacks_fields:
        _refuse_what_has_no_place(pod)
    for key, rank, problem in plan.unfilled:
        if rank > _writer_of(pod, key):
            pod.problems.append(problem)
    pod.problems += plan.problems
    pod.warnings += plan.warnings
    verify_pod.check(pod, plan, has_its_hardware=not hardware.notes.problems, stored=stored)


def _without_what_operator_owns(pod: Pod, plan: Plan) -> Plan:
    fields = {key: field for key in plan.settings if (field := _field_of(key))}
    owned = {key: told for key, field in fields.items() if (told := pod.pod_set.operator_owns(field))}
    for key in owned:
        plan.settings[key].stands_against(owned[key], fields[key], pod)
    return plan.without(owned) if owned else plan


def _field_of(key: str) -> Field | None:
    """Return the field that a setting writes, if the key tells."""
    if isinstance(key, ForContainers):
        return (field := _field_of(key.key)) and in_container(key.pattern, field)
    if isinstance(key, Member):
        return key.field
    return key if isinstance(key, Field) else _SIZE_FIELDS.get(key)


def _warn_of_named_container(pod: Pod) -> None:
    family = pod.pod_set.family
    if not family.is_general and pod.get(_NAMED_CONTAINER) is not None:
        cause = Cause.of_annotation(CONTAINER)
        pod.warn(f"{cause}: no effect, as the settings are always for the {family.main_title} container.", cause)


def _refuse_what_has_no_place(pod: Pod) -> None:
    for field, _, _, cause in pod.changes:
        if told := pod.pod_set.operator_owns(field):
            pod.refuse(f"{cause} needs {field}, but {told.effect}. {told.fix}", cause)


def warn_if_no_node(pod: Pod, matcher: Matcher) -> None:
    """Warn of a pod that would wait. Its pool may only never have had a node, so that is no reason to refuse it."""
    fleet = matcher.policies.fleet
    if not (fleet and fleet.shapes) or pod.problems:
        return
    if why := fit.why_no_node(pod.written_pod()["spec"], fleet, matcher.catalog, is_queued=pod.is_queued):
        pod.warn(f"no node seen so far could take it: {why} It waits unless an autoscaler adds one that can.")


def _writer_of(pod: Pod, key: str) -> Rank:
    """Return who wrote the value that a text setting would replace."""
    if isinstance(key, Field):
        fields = volumes.mounts_at(pod, key.key) if key.kind is MOUNTS else [key]
        return max(map(pod.writer, fields), default=Rank.NOBODY)
    return pod.writer(ACCOUNT) if key == "serviceAccount" else Rank.NOBODY


def render_pod(outcome: Outcome, matcher: Matcher, pod_set: PodSet) -> None:
    """Decide on a pod that is being created, and put the result in the outcome."""
    annotations = annotations_in(pod_set.document)
    outcome.warnings += near_misses(pod_set.document)
    if not pod_set.family.admits_workloads:
        outcome.warnings += idle_workload_settings(pod_set.family, annotations)
    if pod_set.role == HEAD and pod_set.family.operator.copies_annotations and annotations.keys() & ACCELERATOR_NAMES:
        # On a workload these mean the workers. They still opt the head in.
        annotations = {"enabled": "true"} | {
            key: text for key, text in annotations.items() if key not in ACCELERATOR_NAMES
        }
    match = matcher.match_pod_set(with_own_labels(pod_set), annotations)
    if (faults := faults_in(pod_set)) or not match.policies:
        outcome.report(pod_set, match, faults=faults)
        return
    authorship = Authorship.read(pod_set)
    if authorship.claimed:
        authorship = authorship.without_doubled_mounts()
    pod = pod_of(authorship.reset_to_authored() if pod_set.is_edited_later else authorship.check_stale(annotations))
    mutate(pod, matcher.plan(pod_set, match))
    if "ownerReferences" not in pod_set.document["metadata"]:  # No person reads a controller's warnings.
        warn_if_no_node(pod, matcher)
    earlier, changes = pod.authorship.record, tuple(pod.changes)
    if (changes and not earlier) or pod.written() != pod_set.document:
        made = Record(changes, annotations, earlier.before_kueue if earlier else None)
        write_record(pod, made, pod)
        outcome.result = pod.written()
    outcome.report(pod_set, match, pod)


def idle_workload_settings(family: Family, annotations: Mapping[str, str]) -> list[Note]:
    """Warn of each annotation that asks for a queue, in a family whose workloads the webhook is not sent."""
    causes = (Cause.of_annotation(PREFIX + name) for name in ("queue", "queue-priority") if name in annotations)
    return [
        Note(f"{cause}: no effect, as raypolicy does not queue {family.title} workloads.", cause) for cause in causes
    ]
