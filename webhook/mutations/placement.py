"""Where a pod may run. Touches nodeSelector and tolerations."""

from collections.abc import Iterable

from webhook.kube import tolerations
from webhook.kube.draft import Change
from webhook.kube.fields import NODE_SELECTOR, TOLERATIONS
from webhook.kube.objects import Object
from webhook.mutations.pod import PodUnderEdit
from webhook.notes import Cause
from webhook.policy.plan import Plan


def apply(pod: PodUnderEdit, plan: Plan) -> None:
    for field, selector in plan.fields(NODE_SELECTOR):
        pod.offer(field, selector)
    if plan.tolerations:
        tolerate_all(pod, plan.tolerations)


def tolerate(pod: PodUnderEdit, wanted: Object, cause: Cause) -> None:
    for held in pod.get(TOLERATIONS) or ():
        if tolerations.covers(held, wanted):
            return
    pod.swap(TOLERATIONS, None, wanted, cause)


def tolerate_all(pod: PodUnderEdit, wanted: Iterable[tuple[Object, Cause]]) -> None:
    held = tolerations.Held(pod.get(TOLERATIONS) or ())
    pod.swap_all(TOLERATIONS, [Change(TOLERATIONS, None, each, cause) for each, cause in wanted if held.gains(each)])
