"""Gives a pod the `when` entries that it meets. If it may get several models, it gets what theirs agree on."""

from collections.abc import Sequence

from webhook.hardware import card_parts
from webhook.hardware.facts import Facts
from webhook.hardware.placement import is_within
from webhook.kube import quantity
from webhook.kube.fields import LIMITS, Field
from webhook.notes import Cause
from webhook.policy import candidates
from webhook.policy.plan import Plan
from webhook.policy.rules import Condition
from webhook.policy.settings import RESOURCES, ForContainers, Setting
from webhook.text import either, listed


def plan_for(facts: Facts, plan: Plan) -> Plan:
    """Return the plan with the entries that the pod meets, and with `perAccelerator` multiplied out."""
    cards = (card_parts.cards(facts) if facts.held.number else None) or 0
    sets = _met_by_model(facts, plan)
    common = plan.given(cards, frozenset.intersection(*sets))
    return _agreed(common, [plan.given(cards, met) for met in sets]) if len(sets) > 1 else common


def _met_by_model(facts: Facts, plan: Plan) -> list[frozenset[Condition]]:
    """Return the entries that are met. If several models are left and each has an entry, a set for each model."""
    count = facts.held.number
    fitting = [condition for condition in plan.conditions if condition.takes(count)]
    met = frozenset(condition for condition in fitting if condition.models is None)
    by_model = [condition for condition in fitting if condition.models and count]
    if not by_model:
        return [met]
    own = facts.chosen_terms
    forms = candidates.forms_of(facts.catalog, (model for one in by_model for model in one.models or ()), own)
    if not is_within(own, list(forms.values())):
        return [met]
    met |= {one for one in by_model if is_within(own, [forms[model] for model in one.models or () if model in forms])}
    for_each = (met | {one for one in by_model if model in (one.models or ())} for model in facts.may_get(forms))
    return list(dict.fromkeys(for_each)) or [met]


def why_missed(facts: Facts, plan: Plan) -> dict[Cause, str]:
    """Word why each entry is not met, or holds only in part."""
    sets, count, own = _met_by_model(facts, plan), facts.held.number, facts.chosen_terms
    possible = [model.name for model in facts.may_get(facts.catalog.available)]
    may_get = either(possible) if possible and any(own) else "any model"
    reasons = {}
    for condition in (one for one in plan.conditions if not all(one in met for met in sets)):
        if not condition.takes(count) or not count:
            bound = f"at most {condition.most}" if count > condition.least else f"at least {max(condition.least, 1)}"
            reasons[condition.cause] = f"it is for {bound} accelerators, and the pod has {count}"
        elif any(condition in met for met in sets):
            reasons[condition.cause] = f"the pod may get {may_get}, so it gets only what their entries agree on"
        else:
            names = listed(model.name for model in condition.models or ())
            reasons[condition.cause] = f"it is for {names}, and the pod may get {may_get}"
    return reasons


def _agreed(common: Plan, plans: Sequence[Plan]) -> Plan:
    """Return what all the plans say alike, and the smallest of their sizes.

    Where they differ, `common` holds. That is the plan with only the entries that all the models meet.
    """
    (first, *others), settings = plans, dict(common.settings)
    for key, setting in first.settings.items():
        rivals = [setting, *(plan.settings[key] for plan in others if key in plan.settings)]
        if len(rivals) <= len(others):
            continue
        weakest = min(rival.rank for rival in rivals)
        if all(rival.value == setting.value for rival in rivals):
            settings[key] = setting._replace(rank=weakest)
            continue
        sizes = [size for rival in rivals if (size := _size_of(key, rival))]
        if len(sizes) == len(rivals) and len({unit for unit, _ in sizes}) == 1:
            settings[key] = rivals[sizes.index(min(sizes))]._replace(rank=weakest)
    tolerations, secrets = first.tolerations, first.pull_secrets
    for plan in others:
        tolerations = tuple(entry for entry in tolerations if any(entry[0] == one for one, _ in plan.tolerations))
        secrets = tuple(entry for entry in secrets if any(entry[0] == one for one, _ in plan.pull_secrets))
    return first._replace(settings=settings, tolerations=tolerations, pull_secrets=secrets)


def _size_of(key: str, setting: Setting) -> tuple[str, float] | None:
    """Return the unit and the amount of a setting that is a size."""
    name, value = key.key if isinstance(key, ForContainers) else key, setting.value
    if name in RESOURCES.values():
        return "amount", value.request
    if name == "shm":
        return ("amount", value.size) if value.size else ("share", float(value.share))
    if isinstance(name, Field) and name.kind is LIMITS:
        return "amount", quantity.parse(value)
    return None
