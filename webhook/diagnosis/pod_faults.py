"""Finds why a pod has no node or why its containers fail, and who set the need or the limit that is to blame."""

import re
from datetime import UTC, datetime, timedelta
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from webhook.diagnosis.queues import Queues
from webhook.diagnosis.reader import Reader
from webhook.engine import render
from webhook.hardware.placement import Placement
from webhook.kinds.pod_sets import PodSet
from webhook.kube import quantity, selectors
from webhook.kube.fields import MEMORY_LIMIT, NODE_SELECTOR, REQUESTS, REQUIRED
from webhook.kube.nodes import PASSING_TAINTS, Nodes, NodeSet
from webhook.kube.objects import Object, dig, list_at, map_at, text_at
from webhook.kube.pods import containers_in, limit_range_defaults, total_requested
from webhook.kube.selectors import Requirement
from webhook.mutations.pod import Pod
from webhook.rank import Rank
from webhook.record import kueue
from webhook.text import listed

# What is said where no autoscaler has spoken.
_MAY_SCALE = " A pool at zero may yet bring a node, but no autoscaler has said so."
_AUTHOR = "the pod spec"
# Ray takes a while to start, and a container that is not ready before this is only starting.
_START = timedelta(minutes=2)
_STUCK = ("CrashLoopBackOff", "RunContainerError", "CreateContainerConfigError", "CreateContainerError")

_AUTOSCALERS = {"cluster-autoscaler": "Cluster Autoscaler", "karpenter": "Karpenter"}
_IS_COMING = ("TriggeredScaleUp", "Nominated")
_HAS_FAILED = ("NotTriggerScaleUp", "FailedScaleUp", "FailedScheduling")
# A message has a reason for each pool. The first of these that it has is that of a pool which comes nearest to suiting.
_SCALE_UP_CAUSES = (
    ("out of resources|stockout|resource_pool_exhausted|offering", "the cloud has no such machine in stock", False),
    ("gce quota exceeded", "the cloud's quota is used up", True),
    ("backoff", "a pool suits it, but failed to grow a moment ago, as it does when machines are out of stock", False),
    ("max node group size|max cluster|exceeded quota|exceed limits|limits have been", "a pool is at its limit", False),
    ("insufficient|enough resources", "no pool that it may use has machines large enough", True),
    ("affinity/selector|incompatible|known values|met all requirements", "no pool has the labels that it needs", True),
    ("taint", "it does not tolerate the pools' taints", True),
)
_LONGEST_QUOTE = 200


class Reason(NamedTuple):
    """Why a pod waits."""

    text: str
    # Whether waiting cannot help.
    is_fault: bool = False


def why_unscheduled(pod: Pod, nodes: Nodes | None, queues: Queues) -> Reason:
    """Word why a pod has no node. `nodes` is None if the caller may not read nodes."""
    if gates := [gate["name"] for gate in pod.arrived_spec.get("schedulingGates") or ()]:
        return Reason(f"held by the scheduling gates {listed(gates)}.")
    if nodes is None:
        return Reason(_by_scheduler(pod, queues))
    labelled = reduce(or_, map(nodes.matching, Placement.of(pod).terms))
    if not labelled:
        total = nodes.all.bit_count()
        counts = {needed: total - nodes.meeting(needed).bit_count() for needed in _requirements_of(pod)}
        excluding = "; ".join(
            f"{needed} (set by {_setter_of(pod, needed, queues)}) excludes {counts[needed]} of {total} nodes"
            for needed in sorted(counts, key=lambda needed: -counts[needed])[:3]
            if counts[needed]
        )
        return Reason(f"{excluding or 'there are no nodes'}.{_MAY_SCALE}")
    with_room = {name: nodes.with_room(name, amount) & labelled for name, amount in _needs(pod).items()}
    roomy = reduce(and_, with_room.values(), labelled)
    if not roomy:
        lacking = [name for name, fit in with_room.items() if not fit]
        return _too_large(pod, nodes, labelled, lacking or [name for name, fit in with_room.items() if fit != labelled])
    untolerated = nodes.blocked(pod.arrived_spec.get("tolerations") or []).items()
    # A node that is starting, cordoned or being removed has a taint that no pod should tolerate.
    lasting = ((taint, closed) for taint, closed in untolerated if not taint.startswith(PASSING_TAINTS))
    blocked = {taint: closed for taint, closed in lasting if closed & roomy}
    if not roomy & ~reduce(or_, blocked.values(), 0):
        cause = f"the {roomy.bit_count()} nodes that would suit it have taints that it does not tolerate"
        return Reason(f"{cause}: {listed(blocked)}. Add a toleration to the catalog or a policy.", is_fault=True)
    return Reason(f"some nodes suit it, so it waits for room or for something else. {_scheduler_says(pod)}")


def _by_scheduler(pod: Pod, queues: Queues) -> str:
    """Word the cause in the scheduler's message. It tests a node's taints, then its labels, and then its room."""
    message, requests, requirements = _schedulers_message(pod), _requests_of(pod), _requirements_of(pod)
    lacking = (name.rstrip(".") for name in re.findall(r"Insufficient ([^\s,]+)", message))
    if short := [requests[name] for name in lacking if name in requests]:
        return f"no node that suits it has room for {listed(short)}."
    taints = re.findall(r"untolerated taint(?:\(s\))?(?: \{([^}]*)\})?", message)
    if requirements and "node affinity/selector" in message:
        needed = next((one for one in requirements if one.needs_label), requirements[0])
        more = " and its other labels" * (len(requirements) > 1)
        node = "node that it tolerates" if taints else "node"
        return f"no {node} has {needed}{more} (set by {_setter_of(pod, needed, queues)})."
    if taints:
        return f"every node has a taint that it does not tolerate{f': {listed(taints)}' if all(taints) else ''}."
    return _scheduler_says(pod)


def scale_up_events(reader: Reader) -> dict[str, Object]:
    """Return the latest event of Cluster Autoscaler or Karpenter about each pod, by the pod's uid."""
    events = (event for source in _AUTOSCALERS for event in reader.events(f"involvedObject.kind=Pod,source={source}"))
    known = (event for event in events if event.get("reason") in (*_IS_COMING, *_HAS_FAILED))
    # Times are in whole seconds, and a failure follows its attempt.
    ordered = sorted(known, key=lambda event: (_time_of(event), event["reason"] in _HAS_FAILED))
    return {text_at(event, "involvedObject", "uid"): event for event in ordered}


def _time_of(event: Object) -> str:
    time = text_at(event, "series", "lastObservedTime") or text_at(event, "lastTimestamp")
    return (time or text_at(event, "eventTime"))[:19]


def with_scale_up(reason: Reason, event: Object) -> Reason:
    """Put what a node autoscaler has said of a pod before the reason why the pod has no node."""
    source = text_at(event, "source", "component") or text_at(event, "reportingComponent")
    message, own = text_at(event, "message"), reason.text.removesuffix(_MAY_SCALE)
    quote = f"{_AUTOSCALERS[source]} says: {message[:_LONGEST_QUOTE]}{'...' * (len(message) > _LONGEST_QUOTE)}"
    if event["reason"] in _IS_COMING:
        return Reason(f"a node is on its way ({quote}). {own}".rstrip())
    found = ((text, is_fault) for signs, text, is_fault in _SCALE_UP_CAUSES if re.search(signs, message, re.IGNORECASE))
    cause, is_fault = next(found, ("the autoscaler adds none", False))
    return Reason(f"no node is coming, as {cause} ({quote}). {own}".rstrip(), is_fault)


def needs_of(pod: Pod, queues: Queues) -> list[str]:
    """Word each amount and node label that a pod needs, with the source that set the need."""
    labels = [f"{needed} (set by {_setter_of(pod, needed, queues)})" for needed in _requirements_of(pod)]
    return [*_requests_of(pod).values(), *labels]


def _requirements_of(pod: Pod) -> list[Requirement]:
    return list(dict.fromkeys(needed for term in Placement.of(pod).terms for needed in term))


def _setter_of(pod: Pod, requirement: Requirement, queues: Queues) -> str:
    for change in pod.changes_to(REQUIRED):
        if requirement in selectors.added(change.old, change.new):
            return change.cause
    field = NODE_SELECTOR(requirement.key)
    if requirement.values != (pod.get(field),):
        return _AUTHOR
    if kueue.Entry(kueue.SELECTOR, field.key, pod.get(field)).name not in pod.authorship.maybe_added_by_kueue:
        return pod.cause_of(field) or _AUTHOR
    names, is_certain = queues.flavors_of(pod.pod_set.pod), pod.writer(field) is Rank.KUEUE
    if names and queues.flavors is not None:
        names = [name for name in names if queues.flavors.get(name, {}).get(field.key) == pod.get(field)]
        if not (names or is_certain):
            return _AUTHOR
        is_certain = True
    flavor = f"Kueue flavor {listed(names)}" if names else "a Kueue flavor"
    return flavor if is_certain else f"{flavor} or {_AUTHOR}"


def _requests_of(pod: Pod) -> dict[str, str]:
    """Word how much of each resource a pod requests, with the source that set the amount."""
    return {
        name: f"{quantity.readable(name, amount)} of {name} (set by {pod.cause_of(REQUESTS(name)) or _AUTHOR})"
        for name, amount in _needs(pod).items()
    }


def _needs(pod: Pod) -> dict[str, int]:
    resources = [container.get("resources") for container in containers_in(pod.arrived_spec)]
    names = {name for held in resources for side in ("requests", "limits") for name in map_at(held, side)}
    return {name: total_requested(pod.arrived_spec, name) for name in sorted(names)}


def _scheduler_says(pod: Pod) -> str:
    return f"The scheduler says: {_schedulers_message(pod) or 'nothing yet'}"


def _schedulers_message(pod: Pod) -> str:
    return _first_message(pod.pod_set.pod).partition(" preemption:")[0]


def _first_message(pod: Object) -> str:
    messages = (text_at(condition, "message") for condition in list_at(pod, "status", "conditions"))
    return next(filter(None, messages), "")


def _too_large(pod: Pod, nodes: Nodes, labelled: NodeSet, lacking: list[str]) -> Reason:
    most, requests = {name: nodes.largest(name, labelled) for name in lacking}, _requests_of(pod)
    details = "; ".join(
        f"it requests {requests[name]} and the largest has {quantity.readable(name, most[name])}" for name in lacking
    )
    if not any(most.values()):
        return Reason(f"{details}.{_MAY_SCALE}")
    return Reason(f"too large for any node that it may use now: {details}.", is_fault=True)


def is_ready(pod: Object) -> bool:
    """Whether a pod runs, and the kubelet has not found it or one of its containers unready."""
    conditions = {condition.get("type"): condition.get("status") for condition in list_at(pod, "status", "conditions")}
    are_ready = all(status.get("ready") for status in list_at(pod, "status", "containerStatuses"))
    return text_at(pod, "status", "phase") == "Running" and conditions.get("Ready") != "False" and are_ready


def why_not_started(pod: Object) -> str:
    """Word what a pod that has a node waits for."""
    waits = dict.fromkeys(filter(None, (text_at(one, "state", "waiting", "reason") for one in _statuses_of(pod))))
    return f"it has a node, and is starting{f' ({listed(waits)})' if waits else ''}."


def _statuses_of(pod: Object) -> list[Object]:
    return list_at(pod, "status", "initContainerStatuses") + list_at(pod, "status", "containerStatuses")


def failures_of(pod_set: PodSet) -> list[str]:
    """Word each failure of a pod's containers. A pod that is only starting has none."""
    pod = pod_set.pod
    reasons = [f"container {one['name']} {why}" for one in _statuses_of(pod) if (why := _failure_of(pod_set, one))]
    if not reasons and text_at(pod, "status", "phase") == "Running" and not is_ready(pod) and not _is_starting(pod):
        said = _first_message(pod)
        reasons = [f"it is not ready{f': {said}' if said else ''}. `kubectl describe pod` has its probes' results."]
    return [f"{pod_set.title}: {reason}" for reason in reasons]


def _failure_of(pod_set: PodSet, status: Object) -> str | None:
    waiting, ended = text_at(status, "state", "waiting", "reason"), map_at(status, "state", "terminated")
    last = ended or map_at(status, "lastState", "terminated")
    if status.get("ready") or not (waiting in _STUCK or last.get("exitCode")):
        return None
    if last.get("reason") == "OOMKilled":
        return f"was killed for memory{_limit_of(pod_set, status['name'])}."
    if not last:
        return f"cannot start ({waiting}): {text_at(status, 'state', 'waiting', 'message')}"
    return (
        f"ended with exit code {last.get('exitCode')} ({waiting or last.get('reason')}). `kubectl logs -p` may say why."
    )


def _limit_of(pod_set: PodSet, name: str) -> str:
    pod = render.open_pod(pod_set)
    container = next(container for container in containers_in(pod.arrived_spec) if container["name"] == name)
    if not (limit := dig(container, ("resources", "limits", "memory"))):
        return ". It has no limit, so its node ran out"
    setter = _AUTHOR if pod.is_authors(container) else pod_set.family.operator.short_title
    if MEMORY_LIMIT in limit_range_defaults(pod.pod_set.pod, name):
        setter = "a LimitRange"
    return f", at its limit of {limit} (set by {(container is pod.main and pod.cause_of(MEMORY_LIMIT)) or setter})"


def _is_starting(pod: Object) -> bool:
    starts = [
        text_at(status, "state", "running", "startedAt") for status in list_at(pod, "status", "containerStatuses")
    ]
    return any(start and datetime.now(UTC) - datetime.fromisoformat(start) < _START for start in starts)
