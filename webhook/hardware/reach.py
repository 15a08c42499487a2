"""Keeps a setting for a whole role away from the groups that need no accelerator, or another model.

That depends on the rest of a workload, so `engine/siblings.py` notes it on the template, where the pods find it too.
"""

from collections.abc import Iterable

from webhook.hardware import holding
from webhook.kinds.pod_sets import HEAD, PodSetDraft
from webhook.kube.fields import ANNOTATIONS
from webhook.kube.objects import as_text
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.policy.rules import Section
from webhook.policy.settings import ANY, CHOICE, COUNT, Choice, Setting
from webhook.policy.values import NONE
from webhook.rank import Rank
from webhook.record.format import NEEDS

NEEDS_FIELD = ANNOTATIONS(NEEDS)
# The note for a group that needs a model which the catalog cannot select. Any other note is `none`, or lists models.
ANOTHER = "another"
_CAUSE = Cause("the workload asks its framework for this model")


def narrowed(pod: PodSetDraft, plan: Plan) -> Plan:
    """Return a plan with the accelerator settings that reach a pod's group."""
    settings, note = plan.settings, as_text(pod.get(NEEDS_FIELD))
    if not (note or pod.is_template) and pod.pod_set.is_for_cpus:
        is_asked = any(settings[key].rank is Rank.ANNOTATION for key in (CHOICE, COUNT) if key in settings)
        note = "" if is_asked or is_named_by_policy(plan) else NONE
    if not note:
        return plan
    if note == NONE:
        keys = [COUNT] if has_count(plan) else []
        keys += [CHOICE] if has_choice(plan) and holding.of_main(pod, plan).is_empty else []
        return plan if is_overridden(plan) else plan.without(keys)
    if not has_choice(plan) or settings[CHOICE].rank > Rank.AUTHOR:
        return plan
    models = plan.catalog.find_all(filter(plan.catalog.knows, note.split(",")))
    choice = Choice(models, share=settings[CHOICE].value.share)
    replaced = Setting(choice, Rank.DEFAULT, pod.cause_of(NEEDS_FIELD) or _CAUSE, note)
    return plan.without([CHOICE]) if choice == ANY else plan._replace(settings=settings | {CHOICE: replaced})


def has_choice(plan: Plan) -> bool:
    return CHOICE in plan.settings and plan.settings[CHOICE].value.asks_for_device


def has_count(plan: Plan) -> bool:
    return COUNT in plan.settings and plan.settings[COUNT].value > 0


def is_overridden(plan: Plan) -> bool:
    """Whether an override gives an accelerator."""
    giving = (key for key, gives in ((CHOICE, has_choice), (COUNT, has_count)) if gives(plan))
    return any(plan.settings[key].rank is Rank.OVERRIDE for key in giving)


def is_named_by_policy(plan: Plan) -> bool:
    """Whether a policy gives an accelerator to a group by its name, even if a stronger source then chooses which."""
    policies, role, group = plan.source
    sections: Iterable[Section]
    if role == HEAD:
        sections = (policy.roles[HEAD] for policy in policies if HEAD in policy.roles)
    else:
        sections = (section for policy in policies for names, section in policy.groups if group in names)
    own = (plan._replace(settings=section.defaults) for section in sections)
    return any(has_choice(one) or has_count(one) for one in own)
