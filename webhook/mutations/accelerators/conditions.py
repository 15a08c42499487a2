"""Adds the settings that depend on the accelerator, `when` and `perAccelerator`, once the accelerator is chosen.

The conditions are tested on the pod and not on the choice, so that a template and its pods get the same answer.
"""

from webhook.kube import selectors
from webhook.kube.fields import NODE_SELECTOR
from webhook.kube.selectors import Term
from webhook.mutations import placement
from webhook.mutations.accelerators import card_parts, holding, overruled_selectors
from webhook.mutations.pod import PodUnderEdit
from webhook.policy import candidates
from webhook.policy.catalog import Catalog, Model
from webhook.policy.plan import Plan
from webhook.policy.rules import Condition


def apply(pod: PodUnderEdit, plan: Plan) -> Plan | None:
    """Return the plan with the `when` entries that the pod meets, and with `perAccelerator` multiplied out."""
    if not plan.depends_on_accelerators:
        return None
    held = holding.of_main(pod, plan.catalog)
    met = frozenset(condition for condition in plan.conditions if _is_met(pod, plan.catalog, condition, held.count))
    cards = card_parts.cards(pod, plan.catalog, held) if held.count else None
    refined = plan.given(cards or 0, met)
    refined = overruled_selectors.apply(pod, refined) or refined
    # Selectors were applied before the accelerator was chosen. Take back those that a `when` entry replaces.
    earlier = {change.field for change in pod.authorship.surviving_changes}
    earlier -= {change.field for change in pod.authorship.stale}
    beaten = {field for field, setting in refined.fields(NODE_SELECTOR) if setting != plan.settings.get(field)}
    pod.withdraw(lambda field: field in beaten and field not in earlier)
    placement.apply(pod, refined)
    return refined


def _is_met(pod: PodUnderEdit, catalog: Catalog, condition: Condition, count: int) -> bool:
    if count < condition.least or (condition.most is not None and count > condition.most):
        return False
    return condition.models is None or (count > 0 and _is_kept_to(pod, catalog, condition.models))


def _is_kept_to(pod: PodUnderEdit, catalog: Catalog, models: tuple[Model, ...]) -> bool:
    """Tell whether the pod can only get one of the models."""
    own = card_parts.own_terms(pod)
    forms = [candidates.any_form_of(catalog, model, own) for model in models if model.labels]
    return all(_is_within(term, forms) for term in own)


def _is_within(term: Term, forms: list[Term]) -> bool:
    return any(all(selectors.implies(term, needed) for needed in form) for form in candidates.merged(forms))
