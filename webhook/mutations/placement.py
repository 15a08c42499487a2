"""Where a pod may run. Touches nodeSelector and tolerations."""

from webhook.kube import tolerations
from webhook.kube.fields import NODE_SELECTOR, TOLERATIONS
from webhook.kube.objects import Object
from webhook.mutations.pod import RayPod
from webhook.notes import Cause
from webhook.policy.plan import Plan


def apply(pod: RayPod, plan: Plan) -> None:
    for field, selector in plan.fields(NODE_SELECTOR):
        pod.offer(field, selector)
    for toleration, cause in plan.tolerations:
        tolerate(pod, toleration, cause)


def tolerate(pod: RayPod, wanted: Object, cause: Cause) -> None:
    for held in pod.get(TOLERATIONS) or ():
        if tolerations.covers(held, wanted):
            return
    pod.swap(TOLERATIONS, None, wanted, cause)
