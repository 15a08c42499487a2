"""Adds the settings that depend on the accelerator, `when` and `perAccelerator`, once that is chosen.

It reads the pod and not the choice, so that it gives the same answer for a template and for the pods made from it.
"""

from webhook.kube import selectors
from webhook.kube.fields import NODE_SELECTOR
from webhook.kube.selectors import Term
from webhook.mutations import affinity, devices, overruled_selectors, placement
from webhook.mutations.pod import RayPod
from webhook.policy import offers
from webhook.policy.catalog import Catalog, Model
from webhook.policy.plan import Plan
from webhook.policy.rules import Condition
from webhook.rank import Rank


def apply(pod: RayPod, plan: Plan) -> Plan | None:
    if not plan.depends_on_accelerators:
        return None
    count = sum(devices.counted(pod.container, plan.catalog).values())
    met = frozenset(condition for condition in plan.conditions if _holds(pod, plan.catalog, condition, count))
    refined = plan.given(count, met)
    refined = overruled_selectors.apply(pod, refined) or refined
    # Selectors were applied before the accelerator was chosen. Take back those that a `when` entry replaces.
    earlier = {change.field for change in pod.authorship.standing}.difference(
        each.field for each in pod.authorship.stale
    )
    beaten = {field for field, setting in refined.fields(NODE_SELECTOR) if setting != plan.settings.get(field)}
    pod.withdraw(lambda field: field in beaten and field not in earlier)
    placement.apply(pod, refined)
    return refined


def _holds(pod: RayPod, catalog: Catalog, condition: Condition, count: int) -> bool:
    if count < condition.least or (condition.most is not None and count > condition.most):
        return False
    return condition.models is None or (count > 0 and _is_kept_to(pod, catalog, condition.models))


def _is_kept_to(pod: RayPod, catalog: Catalog, models: tuple[Model, ...]) -> bool:
    """A flavor's selector does not count: it comes after Kueue has counted what the template asks for."""
    kueues = {key for key in pod.spec.get("nodeSelector") or () if pod.writer(NODE_SELECTOR(key)) is Rank.KUEUE}
    own = affinity.placements(pod, but_selectors=kueues)
    forms = [offers.any_form_of(catalog, model, own) for model in models if model.labels]
    possible = (term for term in own if selectors.compatible(term, term))
    return all(_is_within(term, forms) for term in possible)


def _is_within(term: Term, forms: list[Term]) -> bool:
    return any(all(selectors.implies(term, each) for each in form) for form in offers.merged(forms))
