"""Where a pod may run and how it queues. Touches nodeSelector, tolerations and the priority class."""

from webhook.kube import tolerations
from webhook.kube.objects import Object
from webhook.mutations.pod import RayPod
from webhook.policy.plan import Plan


def apply(pod: RayPod, plan: Plan) -> None:
    for field, setting in plan.settings.items():
        if field.startswith("nodeSelector.") and setting.beats(
            written=pod.get(field) is not None, recorded=pod.is_recorded(field)
        ):
            pod.set(field, setting.value, setting.cause)
    for toleration, cause in plan.tolerations:
        tolerate(pod, toleration, cause)
    _set_priority_class(pod, plan)


def tolerate(pod: RayPod, wanted: Object, cause: str) -> None:
    for held in pod.spec.get("tolerations") or ():
        if tolerations.covers(held, wanted):
            return
    pod.add("tolerations", wanted, cause)


def _set_priority_class(pod: RayPod, plan: Plan) -> None:
    field = "priorityClassName"
    setting = plan.settings.get(field)
    if setting is None or setting.value == pod.get(field):
        return
    # The API server fills in a cluster's global default class.
    written = bool(pod.get(field)) and not pod.was_filled_in(field)
    if setting.beats(written=written, recorded=pod.is_recorded(field)):
        pod.set(field, setting.value, setting.cause)
        # It also derived these from the old class, and refuses a pod in which they disagree with the new one.
        pod.set("priority", None, setting.cause)
        pod.set("preemptionPolicy", None, setting.cause)
