"""Gives a pod the shares and other vendors' accelerators that a policy writes as plain `annotations` or `devices`.

These come before every other mutation, so that `when`, `hideGpus` and the bounds see the same pod on every pass.
"""

from webhook.kube.fields import ANNOTATIONS, LIMITS, Field
from webhook.mutations import plain
from webhook.mutations.accelerators import holding
from webhook.mutations.pod import PodUnderEdit
from webhook.policy.plan import Plan
from webhook.policy.settings import COUNT, Setting


def settings_in(plan: Plan) -> dict[Field, Setting]:
    """Return the plan's settings that give an accelerator, unless a stronger source asks for none."""
    count = plan.settings.get(COUNT)
    return {
        field: setting
        for field, setting in plan.fields(ANNOTATIONS) + plan.fields(LIMITS)
        if holding.is_held_by(field) and not (count and count.value == 0 and count.rank > setting.rank)
    }


def give(pod: PodUnderEdit, settings: dict[Field, Setting]) -> None:
    """Offer each field its setting."""
    for field, setting in settings.items():
        if field.kind is LIMITS:
            plain.offer_device(pod, field, setting)
        else:
            pod.offer(field, setting)


def leave_out(pod: PodUnderEdit, plan: Plan) -> Plan | None:
    """Return the plan without the settings that `give` has dealt with, if the plan has any."""
    given = {field for field, _ in plan.fields(ANNOTATIONS) + plan.fields(LIMITS) if holding.is_held_by(field)}
    return plan.without(given) if given else None
