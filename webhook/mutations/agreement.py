"""Keeps a pod in agreement with the settings that its author gave the framework, which raypolicy cannot change.

A default that would break the agreement is left out, with a warning. Any stronger setting is refused. Touches the main
container's limits, for a framework that takes its size from those.
"""

from collections.abc import Iterable

from webhook.families.told import ACCELERATORS, Told
from webhook.kube import quantity
from webhook.kube.fields import LABELS, LIMITS, REQUESTS
from webhook.mutations.accelerators import accelerator, holding
from webhook.mutations.pod import PodUnderEdit
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.policy.settings import CHOICE, COUNT, Setting, ratio_key
from webhook.rank import Rank


def keep_count(pod: PodUnderEdit, plan: Plan) -> Plan | None:
    """Return the plan without its accelerators, if the framework could not run with their number."""
    told = list(pod.pod_set.family.told(pod, ACCELERATORS))
    settings = [plan.settings[key] for key in (COUNT, CHOICE) if key in plan.settings] if told else ()
    if not settings:
        return None
    trial = type(pod)(pod.authorship)
    accelerator.apply(trial, plan)
    before, after = (holding.of_main(draft, plan.catalog).count for draft in (pod.authorship.arrived, trial))
    broken = (one for one in told if after != before and not one.least <= after * quantity.UNIT <= one.most)
    strongest, result = max(settings, key=lambda setting: setting.rank), f"{after} accelerator{'s' * (after != 1)}"
    return None if _may_stay(pod, strongest, result, broken) else plan.without((CHOICE, COUNT))


def keep_sizes(pod: PodUnderEdit, plan: Plan) -> None:
    """Take back a CPU or memory that the framework would not follow, and add the limit that the framework reads."""
    for name in ("cpu", "memory") if pod.changed_fields else ():
        told = list(pod.pod_set.family.told(pod, name))
        if told:
            _keep_size(pod, plan, name, told)
        if pod.role in pod.pod_set.family.sized_by_limits:
            _add_limit(pod, plan, name)


def keep_labels(pod: PodUnderEdit, plan: Plan) -> None:
    """Keep each label by which a controller selects the pod, as the controller would make pods without end."""
    family = pod.pod_set.family
    for key, value in pod.pod_set.labels.items() if family.selects_by_labels else ():
        field = LABELS(key)
        if pod.changes_to(field) and pod.get(field) != value and field in plan.settings:
            told = Told(
                "its controller selects it by the label that it has", f"Change it on the {family.title} resource."
            )
            _may_stay(pod, plan.settings[field], f"another label {key}", [told])
            pod.withdraw(field.__eq__)
        if not pod.is_template and pod.get(field) != value:
            pod.write(field, value)  # A record that `mutate` left in the resource was stale.


def _keep_size(pod: PodUnderEdit, plan: Plan, name: str, told: list[Told]) -> None:
    fields, arrived = (REQUESTS(name), LIMITS(name)), pod.authorship.arrived
    request, limit = (pod.amount(field) or 0 for field in fields)
    own_request, own_limit = (quantity.parse_or_none(arrived.get(field)) or 0 for field in fields)
    # A ratio alone leaves the size as the author wrote it, but can put a limit below what the framework takes.
    is_resized, is_limited = (request or limit) != (own_request or own_limit), limit != own_limit
    setting = plan.settings.get(name if is_resized else ratio_key(name)) or plan.settings.get(name)
    if setting and (is_resized or is_limited):
        broken = (one for one in told if (limit or request) < one.least or (is_resized and request > one.most))
        if not _may_stay(pod, setting, f"{name} {quantity.readable(name, request)}", broken):
            pod.withdraw(fields.__contains__)


def _add_limit(pod: PodUnderEdit, plan: Plan, name: str) -> None:
    cause, title = pod.cause_of(REQUESTS(name)), pod.pod_set.family.title
    if cause is None or pod.get(LIMITS(name)) is not None:
        return
    if ratio := plan.settings.get(ratio_key(name)):
        effect = f"with no limit, {title} sizes itself by the node's {name}, unless its own options give a size."
        pod.warnings.append(ratio.note(effect))
    else:
        pod.set(
            LIMITS(name), pod.get(REQUESTS(name)), Cause.joint((Cause(f"{title} sizes itself by its limits"), cause))
        )


def _may_stay(pod: PodUnderEdit, setting: Setting, result: str, broken: Iterable[Told]) -> bool:
    """Report a setting that disagrees with the framework's, and return whether the setting is applied all the same."""
    told = next(iter(broken), None)
    if told is None:
        return True
    said = f"it gives the pod {result}, but {told.effect}. {told.fix}"
    if told.is_harmless:
        pod.warnings.append(setting.note(said))
    elif setting.rank < Rank.AUTHOR:
        pod.warnings.append(setting.note(f"not applied: {said}"))
    else:
        pod.problems.append(setting.note(said))
    return told.is_harmless
