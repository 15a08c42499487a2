"""Drops from the plan each nodeSelector setting that a stronger source contradicts. Touches nothing in the pod.

Such a selector would get the pod refused, or keep the pod Pending, for a value that the author never wrote.
"""

from webhook.kube import selectors
from webhook.kube.devices import TPU
from webhook.kube.fields import NODE_SELECTOR, REQUIRED
from webhook.kube.selectors import Requirement
from webhook.mutations import affinity
from webhook.mutations.pod import PodUnderEdit
from webhook.policy import candidates
from webhook.policy.catalog import TPU_TOPOLOGY_LABEL
from webhook.policy.plan import Plan
from webhook.policy.settings import ANY, CHOICE, Choice, Setting
from webhook.rank import Rank


def apply(pod: PodUnderEdit, plan: Plan) -> Plan | None:
    """Return the plan without the overruled selectors, or None if there are none."""
    overruled = {
        field
        for field, setting in plan.fields(NODE_SELECTOR)
        if _is_overruled(pod, plan, setting, Requirement(field.key, "In", (setting.value,)))
    }
    return plan.without(overruled) if overruled else None


def _is_overruled(pod: PodUnderEdit, plan: Plan, setting: Setting, requirement: Requirement) -> bool:
    own = [selectors.term_of(term) for term in pod.get(REQUIRED) or () if term]
    if own and setting.rank < Rank.AUTHOR and not affinity.admits(own, (requirement,)):
        return True
    choice = plan.settings.get(CHOICE)
    if choice is None or choice.rank <= setting.rank or not plan.catalog.selects_accelerator(requirement):
        return False
    return choice.value == ANY or not _suits(plan, choice.value, requirement)


def _suits(plan: Plan, choice: Choice, requirement: Requirement) -> bool:
    """Tell whether a selector for some accelerator leaves a node that has the chosen hardware."""
    try:
        found = candidates.candidates_for(plan.catalog, choice, plan.allowed_models, None).candidates
    except candidates.NoCandidateError:
        return True  # The choice is refused whatever the selector says.
    if requirement.key == TPU_TOPOLOGY_LABEL:
        return found[0].resource == TPU and choice.partition in (None, *requirement.values)
    own = [(requirement,)]
    needs_one_form = choice.memory or choice.partition or choice.share
    terms = [fit.term if needs_one_form else candidates.any_form_of(plan.catalog, fit.model, own) for fit in found]
    keys = plan.catalog.platform.slice_labels.union(needed.key for term in terms for needed in term)
    return requirement.key in keys and any(affinity.admits(own, term) for term in terms)
