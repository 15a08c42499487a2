"""Which Ray pods the webhook missed, and what keeps each Pending one off the nodes."""

from collections import Counter
from collections.abc import Iterable

from webhook.cluster.doctor.finding import Finding
from webhook.cluster.doctor.fleet import blocking_taints, labels_of
from webhook.engine import decide, render
from webhook.kube import quantity, selectors, tolerations
from webhook.kube.fields import NODE_SELECTOR, REQUESTS, REQUIRED
from webhook.kube.objects import Object, dig, list_at, map_at
from webhook.kube.pods import total_requested
from webhook.kube.selectors import Requirement
from webhook.mutations import affinity
from webhook.mutations.pod import RayPod
from webhook.policy.rules import PolicySet
from webhook.ray import targets
from webhook.text import listed


def check(pods: Iterable[Object], nodes: list[Object], policies: PolicySet, excluded: set[str]) -> list[Finding]:
    findings, total = [], 0
    for document in pods:
        target = targets.pod_target(document | {"kind": "Pod"})
        if target is None or dig(document, ("metadata", "deletionTimestamp")):
            continue
        total += 1
        namespace = document["metadata"]["namespace"]
        subject = f"{namespace}/{document['metadata']['name']}"
        pod = render.open_pod(target)
        if namespace not in excluded:
            findings += _missed(pod, policies, namespace, subject)
        if not pod.spec.get("nodeName"):
            findings.append(_pending(pod, nodes, subject))
    return findings or [Finding("ok", "pods", "", f"{total} Ray pods; none was missed and none waits for a node")]


def _missed(pod: RayPod, policies: PolicySet, namespace: str, subject: str) -> list[Finding]:
    outcome = decide(pod.original, policies, namespace)
    fields = [change.field for report in outcome.pods for change in report.changes if change not in pod.changes]
    if outcome.problems:
        today = f"today it would be refused: {outcome.refusal}"
    elif outcome.patch():
        today = f"today's policies would change {listed(dict.fromkeys(fields))}."
    else:
        return []
    if pod.changes:
        return [Finding("warning", "outdated", subject, f"patched under other policies; {today}")]
    cause = "missed: it was created before its policy or while the webhook was down"
    return [Finding("fault", "missed", subject, f"{cause}; {today} Delete it to have it made again.")]


def _pending(pod: RayPod, nodes: list[Object], subject: str) -> Finding:
    if gates := [gate["name"] for gate in pod.spec.get("schedulingGates") or ()]:
        return Finding("unknown", "pending", subject, f"held by the scheduling gates {listed(gates)}.")
    placements = affinity.placements(pod)
    misses = [min((selectors.unmet(term, labels_of(node)) for term in placements), key=len) for node in nodes]
    labelled = [node for node, unmet in zip(nodes, misses, strict=True) if not unmet]
    if not labelled:
        counts = Counter(requirement for unmet in misses for requirement in unmet)
        excluding = "; ".join(
            f"{requirement} (set by {_author(pod, requirement)}) excludes {number} of {len(nodes)} nodes"
            for requirement, number in counts.most_common(3)
        )
        return Finding(
            "unknown", "pending", subject, f"{excluding or 'there are no nodes'}. A pool at zero may yet bring one."
        )
    needs = _needs(pod)
    shortfalls = [_shortfall(needs, node) for node in labelled]
    roomy = [node for node, lacking in zip(labelled, shortfalls, strict=True) if not lacking]
    if not roomy:
        return _too_large(pod, needs, labelled, min(shortfalls, key=len), subject)
    blocking = [blocking_taints(node, pod.spec.get("tolerations") or []) for node in roomy]
    if all(blocking):
        taints = listed(dict.fromkeys(tolerations.describe(taint) for each in blocking for taint in each))
        cause = f"the {len(roomy)} nodes that would suit it have taints that it does not tolerate: {taints}."
        return Finding("fault", "pending", subject, f"{cause} Add a toleration to the catalog or a policy.")
    said = next((each.get("message") for each in list_at(pod.pod, "status", "conditions") if each.get("message")), None)
    cause = "some nodes suit it, so it waits for room or for something else"
    return Finding("unknown", "pending", subject, f"{cause}. The scheduler says: {said or 'nothing yet'}")


def _author(pod: RayPod, requirement: Requirement) -> str:
    for change in pod.changes_to(REQUIRED):
        if requirement in selectors.added(change.old, change.new):
            return change.cause
    return pod.cause_of(NODE_SELECTOR(requirement.key)) or "the pod spec"


def _needs(pod: RayPod) -> dict[str, int]:
    names = {name for container in pod.containers for name in map_at(container, "resources", "requests")}
    return {name: total_requested(pod.spec, name) for name in sorted(names)}


def _allocatable(node: Object, name: str) -> int:
    return quantity.parse_or_none(dig(node, ("status", "allocatable", name))) or 0


def _shortfall(needs: dict[str, int], node: Object) -> list[str]:
    return [name for name, needed in needs.items() if needed > _allocatable(node, name)]


def _too_large(pod: RayPod, needs: dict[str, int], nodes: list[Object], lacking: list[str], subject: str) -> Finding:
    most = {name: max(_allocatable(node, name) for node in nodes) for name in lacking}
    details = "; ".join(
        f"it requests {quantity.spell(name, needs[name])} of {name} (set by "
        f"{pod.cause_of(REQUESTS(name)) or 'the pod spec'}) and the largest has {quantity.spell(name, most[name])}"
        for name in lacking
    )
    if not any(most.values()):
        return Finding("unknown", "pending", subject, f"{details}. A pool at zero may yet bring a node with it.")
    return Finding("fault", "pending", subject, f"too large for any node that it may use now: {details}.")
