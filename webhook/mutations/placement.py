"""Where a pod may run and how it queues. Touches nodeSelector, tolerations and the priority class."""

from webhook.kube import tolerations
from webhook.kube.fields import NODE_SELECTOR, PREEMPTION_POLICY, PRIORITY, PRIORITY_CLASS, TOLERATIONS
from webhook.kube.objects import Object
from webhook.mutations.pod import RayPod
from webhook.notes import Cause
from webhook.policy.plan import Plan


def apply(pod: RayPod, plan: Plan) -> None:
    for field, selector in plan.fields(NODE_SELECTOR):
        pod.offer(field, selector)
    for toleration, cause in plan.tolerations:
        tolerate(pod, toleration, cause)
    setting = plan.settings.get(PRIORITY_CLASS)
    if setting and setting.value != pod.get(PRIORITY_CLASS) and pod.offer(PRIORITY_CLASS, setting):
        # The API server derived these from the old class, and refuses a pod in which they disagree with the new one.
        pod.set(PRIORITY, None, setting.cause)
        pod.set(PREEMPTION_POLICY, None, setting.cause)


def tolerate(pod: RayPod, wanted: Object, cause: Cause) -> None:
    for held in pod.get(TOLERATIONS) or ():
        if tolerations.covers(held, wanted):
            return
    pod.swap(TOLERATIONS, None, wanted, cause)
