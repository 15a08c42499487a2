"""Applies the settings that say where a pod may run. Touches nodeSelector and tolerations."""

from collections.abc import Iterable

from webhook.kube import tolerations
from webhook.kube.draft import Change
from webhook.kube.fields import NODE_SELECTOR, TOLERATIONS
from webhook.kube.objects import Object
from webhook.mutations.pod import PodUnderEdit
from webhook.notes import Cause
from webhook.policy.plan import Plan


def apply(pod: PodUnderEdit, plan: Plan) -> None:
    """Give the pod the plan's selectors and tolerations."""
    for field, selector in plan.fields(NODE_SELECTOR):
        pod.offer(field, selector)
    if plan.tolerations:
        tolerate_all(pod, plan.tolerations)


def tolerate(pod: PodUnderEdit, wanted: Object, cause: Cause) -> None:
    """Add a toleration, unless one that the pod has covers the same taint."""
    for held in pod.get(TOLERATIONS) or ():
        if tolerations.covers(held, wanted):
            return
    pod.swap(TOLERATIONS, None, wanted, cause)


def tolerate_all(pod: PodUnderEdit, wanted: Iterable[tuple[Object, Cause]]) -> None:
    """Add many tolerations as `tolerate` does, in time that grows with their number and not with its square."""
    held = tolerations.Held(pod.get(TOLERATIONS) or ())
    pod.swap_all(TOLERATIONS, [Change(TOLERATIONS, None, new, cause) for new, cause in wanted if held.gains(new)])
