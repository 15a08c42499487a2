"""Checks a final pod against every bound of its policies, and for what the API server would refuse less clearly.

Nothing here depends on how the pod came about: `check` needs only the pod and the plan. A record adds the causes.
"""

import math
from collections.abc import Callable
from functools import partial

from webhook.hardware import card_parts, claims, holding
from webhook.hardware.facts import Facts
from webhook.hardware.placement import admits, is_within
from webhook.hardware.resolve import allowed_forms, possible_models, resources_held
from webhook.kube import quantity, selectors
from webhook.kube.fields import (
    ACCOUNT,
    ACCOUNT_ALIAS,
    LIMITS,
    MEMORY_LIMIT,
    NODE_SELECTOR,
    PRIORITY_CLASS,
    REQUESTS,
    REQUIRED,
)
from webhook.kube.objects import Object
from webhook.kube.pods import HUGE_PAGES_PREFIX, amount_in, ceiling_in, has_cpu_or_memory, total, total_requested
from webhook.mutations import shm
from webhook.mutations.pod import Pod
from webhook.notes import Cause, Note
from webhook.policy import candidates, sharing
from webhook.policy.models import Model
from webhook.policy.plan import Leeway, Plan
from webhook.policy.rules import ACCOUNTS, PRIORITY_CLASSES, Cap
from webhook.policy.settings import RESOURCES
from webhook.rank import Rank
from webhook.text import listed


def check(pod: Pod, plan: Plan, *, has_its_hardware: bool = True, stored: Pod | None = None) -> None:
    """Refuse a pod for each bound that it breaks. One that was refused its hardware is not judged by its models."""
    # The accelerators size the CPUs and the memory, and the memory sizes /dev/shm. A cause comes before what follows.
    if plan.allowed_models and has_its_hardware:
        pod.problems[:0] = unallowed_models(pod, plan)
    if "resourceClaims" in pod.arrived_spec:
        _check_claims(pod, plan, stored)
    _check_own_resources(pod)
    if pod.value(NODE_SELECTOR) and not pod.problems:
        _check_selectors(pod)
    if pod.arrived_spec.get("resources"):
        _check_pod_level_resources(pod)
    if plan.caps:
        check_caps(pod, plan, stored)
    if ACCOUNTS in plan.name_lists:
        _check_account(pod, plan)
    if PRIORITY_CLASSES in plan.name_lists:
        _check_priority_class(pod, plan, stored)
    if plan.leeway and plan.leeway.models and stored:
        _check_leeway(pod, plan, stored)


def leeway_of(stored: Pod, plan: Plan) -> Leeway:
    return Leeway(retired_models(stored, plan), stored.get(ACCOUNT) or stored.get(ACCOUNT_ALIAS) or "")


def retired_models(stored: Pod, plan: Plan) -> tuple[Model, ...]:
    """Return the models that a stored template may get, if none of them is allowed today."""
    possible = possible_models(Facts.of(stored, plan), plan.catalog.available)
    is_allowed = not set(possible).isdisjoint(candidates.permitted(plan.catalog, plan.allowed_models))
    return () if is_allowed else tuple(possible)


def _check_leeway(pod: Pod, plan: Plan, stored: Pod) -> None:
    now, before = ([_amount_of(one, name, plan) for name in ("accelerators", "gpuShare")] for one in (pod, stored))
    # With no share, the cards are whole.
    if now[0] > before[0] or (now[1] or math.inf) > (before[1] or math.inf):
        cause = Cause.joint(bound.cause for bound in plan.allowed_models)
        pod.refuse(f"its model is no longer allowed by {cause}. It may keep what it has, and get no more.")


def check_caps(pod: Pod, plan: Plan, stored: Pod | None = None) -> None:
    """Refuse a pod for each cap that it is above. An amount that is no more than in the `stored` version passes."""
    amounts = {name: _amount_of(pod, name, plan) for name in {cap.resource for cap in plan.caps}}
    for cap in sorted(plan.caps, key=lambda cap: (cap.resource != "accelerators", cap.resource == "shm")):
        amount = amounts[cap.resource]
        most = plan.catalog.sharing.rounded_up(quantity.whole(cap.most)) if cap.resource == "gpuShare" else cap.most
        if amount > most and not (stored and amount <= _amount_of(stored, cap.resource, plan)):
            (_refuse_share if cap.resource == "gpuShare" else _refuse_size)(pod, plan, cap, amount)


def unallowed_models(pod: Pod, plan: Plan) -> list[Note]:
    """Word each accelerator resource for which a pod is not kept to the allowed models."""
    if not plan.allowed_models:
        return []
    facts, problems = Facts.of(pod, plan), []
    own = facts.terms
    for resource in resources_held(facts):
        forms = list(allowed_forms(facts, plan, resource).values())
        if not forms:
            fix = ". Remove it, or ask for an allowed model."
        elif not any(admits(own, form) for form in forms):
            fix = f": {facts.contradiction(candidates.merged(forms))}"
        elif not is_within([term for term in own if selectors.compatible(term, term)], forms):
            fix = ", but the pod may run on other nodes too. Ask for an allowed model."
        else:
            continue
        cause = Cause.joint(bound.cause for bound in plan.allowed_models)
        left = listed(model.name for model in candidates.permitted(plan.catalog, plan.allowed_models))
        missing = [model.name for bound in plan.allowed_models for model in bound.models if model.is_missing]
        why = f", as the AcceleratorCatalog no longer has {listed(missing)}" if missing else ""
        problems.append(Note(f"the pod holds {resource}, and {cause} leaves only {left}{why}{fix}"))
    return problems


def _check_claims(pod: Pod, plan: Plan, stored: Pod | None) -> None:
    known = claims.unread_in(stored.arrived_spec, plan) if stored else ()
    bounds = [
        *(cap.cause for cap in plan.caps if cap.resource == "accelerators"),
        *(one.cause for one in plan.allowed_models),
    ]
    for why in claims.unread_in(pod.arrived_spec, plan):
        if bounds and why not in known:
            pod.refuse(f"{bounds[0]} cannot be checked, as {why}")
        else:
            pod.warn(f"a claim counts as no accelerator, as {why}")


def _check_own_resources(pod: Pod) -> None:
    requests, limits = pod.value(REQUESTS) or {}, pod.value(LIMITS) or {}
    for name in RESOURCES.values():
        request, limit = requests.get(name), limits.get(name)
        if request != limit and limit is not None and (quantity.parse_or_none(request) or 0) > quantity.parse(limit):
            pod.refuse(f"{_whose(pod)} {name} limit {limit} is below its request {request}. Raise the limit.")
        for size in (request, limit):
            if size and name != "cpu" and (warning := quantity.tiny_size_warning(size)):
                pod.warn(f"{_whose(pod)} {name}: {warning}")
    if requests.get("cpu") is None:
        _check_huge_pages(pod)


def _whose(pod: Pod) -> str:
    return f"the {pod.pod_set.family.main_title} container's" if pod.pod_set.is_node else "the container's"


def _check_selectors(pod: Pod) -> None:
    """Refuse a selector of raypolicy's that leaves no node for any term of the pod's required affinity."""
    terms = [selectors.term_of(term) for term in pod.get(REQUIRED) or () if term]
    ours = {field: pod.get(field) for field in pod.changed_fields if field.kind is NODE_SELECTOR and terms}
    wanted = selectors.term_of_labels({field.key: value for field, value in ours.items() if value is not None})
    if wanted and not admits(terms, wanted):
        keys = {needed.key for needed in wanted} & {needed.key for term in terms for needed in term}
        cause = Cause.joint(filter(None, (pod.cause_of(NODE_SELECTOR(key)) for key in sorted(keys))))
        selector, *own = (selectors.describe(one for one in term if one.key in keys) for term in (wanted, *terms))
        pod.refuse(
            f"no node can match: {cause} needs {selector}, but the pod's required node affinity needs "
            f"{' or '.join(dict.fromkeys(own))}. Remove that from the affinity, or make it agree.",
            cause,
        )


def _check_huge_pages(pod: Pod) -> None:
    """Refuse huge pages of raypolicy's in a main container with no CPU or memory. Pod-level ones do not count."""
    pages = [field for field in pod.changed_fields if field.kind is LIMITS and field.key.startswith(HUGE_PAGES_PREFIX)]
    if (cause := pod.cause_of(*pages)) and not has_cpu_or_memory(pod.resources):
        pod.refuse(
            f"{cause} gives the container {pod.container_name} huge pages, which Kubernetes allows only beside CPU or "
            "memory. Give that container a request for either.",
            cause,
        )


def _check_pod_level_resources(pod: Pod) -> None:
    """Refuse each resource that raypolicy has changed in any container, and that the pod-level ones cannot hold."""
    spec = pod.spec_as_run()
    causes: dict[str, list[Cause]] = {}
    for change in pod.changes:
        if change.field.of_main.kind in (REQUESTS, LIMITS):
            causes.setdefault(change.field.key, []).append(change.cause)
    for name in sorted(causes):
        cause, requests = Cause.joint(causes[name]), total_requested(spec, name)
        limit = max(amount_in(container.get("resources"), "limits", name) or 0 for container in spec["containers"])
        for side, needed in (("requests", requests), ("limits", max(requests, limit))):
            most = pod.pod_level(side, name)
            if most is not None and needed > most:
                unit = "memory" if name.startswith(HUGE_PAGES_PREFIX) else name
                pod.refuse(
                    f"{cause} needs {quantity.spell(unit, needed)} of {name}, above the pod-level "
                    f"spec.resources.{side}.{name} of {quantity.spell(unit, most)}. Raise or remove that.",
                    cause,
                )


def _amount_of(pod: Pod, name: str, plan: Plan) -> float:
    """Return what a cap counts: bytes for `gpuShare`, and otherwise thousandths, which nothing may limit."""
    if name == "shm":
        size = _shm_size(pod)
        return math.inf if size is None else size
    if name == "accelerators":
        return total(pod.written_pod()["spec"], holding.measure_for(pod.written_pod(), plan))
    if name == "gpuShare":
        facts = Facts.of(pod, plan)
        return sum(card_parts.divided_bytes(facts, held) for held in facts.held_by_each)
    return size_of(pod, name)


def _refuse_size(pod: Pod, plan: Plan, cap: Cap, amount: float) -> None:
    name = cap.resource
    if name == "shm":
        fields, advice = list(shm.mounted_volumes(pod)), f"Ask for at most {quantity.spell(name, cap.most)}."
    elif name == "accelerators":
        fields = holding.of_main(pod, plan).fields
        advice = _advice(pod, cap, holding.measure_for(pod.written_pod(), plan))
    else:
        fields, advice = [LIMITS(name), REQUESTS(name)], _advice(pod, cap, partial(_authors_ceiling, pod, name))
    size = "without a limit" if amount == math.inf else quantity.readable(name, int(amount))
    origin = Cause.joint(filter(None, map(pod.cause_of, fields))) or Cause("the pod spec")
    pod.refuse(f"{name} {size} (from {origin}) is above the maximum of {cap.cause}. {advice}", origin)


def _refuse_share(pod: Pod, plan: Plan, cap: Cap, amount: float) -> None:
    origin = pod.cause_of(*Facts.of(pod, plan).held.fields) or Cause("the pod spec")
    has, most = sharing.spelled(int(amount)), sharing.spelled(quantity.whole(cap.most))
    advice = f"Ask for a slice or a share of at most {most}."
    pod.refuse(f"gpuShare {has} (from {origin}) is above the maximum of {cap.cause}. {advice}", origin)


def size_of(pod: Pod, name: str) -> int:
    """Return the most of a resource that a pod may use. A container of the operator's counts if someone sized it."""
    spec = pod.written_pod()["spec"] | {"containers": _running_containers(pod)}
    return max(total(spec, partial(_authors_ceiling, pod, name)), ceiling_in(spec.get("resources"), name) or 0)


def _running_containers(pod: Pod) -> list[Object]:
    written = pod.pod_set.with_document(pod.written())
    return [*written.pod["spec"]["containers"], *written.sized_containers()]


def _authors_ceiling(pod: Pod, name: str, container: Object) -> int | None:
    is_authors = pod.is_authors(container) or container is pod.written_main()
    return ceiling_in(container.get("resources"), name) if is_authors else 0


def _advice(pod: Pod, cap: Cap, measure: Callable[[Object], int | None]) -> str:
    """Word the way under a cap. The cap is on the whole pod, while the author asked for the main container's part."""
    spec, main = pod.written_pod()["spec"], pod.written_main()
    sidecars = [init for init in spec.get("initContainers") or () if init.get("restartPolicy") == "Always"]
    others = (container for container in (*_running_containers(pod), *sidecars) if container is not main)
    shares = [(container.get("name"), amount) for container in others if (amount := measure(container))]
    spell = partial(quantity.spell, cap.resource)
    left = cap.most - sum(amount for _, amount in shares)
    if (measure(main) or 0) <= left:
        return f"An init container or the pod-level resources ask for that. Give them at most {spell(cap.most)}."
    if not shares:
        return f"Ask for at most {spell(cap.most)}."
    includes = listed(f"{spell(amount)} for the sidecar {name}" for name, amount in shares)
    way = f"Ask for at most {spell(left)}, or shrink" if left > 0 else "Shrink"
    return f"That includes {includes}, of the {spell(cap.most)} allowed. {way} the sidecars."


def _shm_size(pod: Pod) -> int | None:
    """Return the size to which /dev/shm can grow, or None if nothing limits /dev/shm."""
    volumes = shm.mounted_volumes(pod)
    if not volumes:
        is_added = pod.pod_set.operator_adds_shm()
        return ceiling_in(pod.resources, "memory") if is_added else 0
    sizes = [shm.size_of(volume) or pod.amount(MEMORY_LIMIT) for volume in volumes.values() if shm.is_memory(volume)]
    return None if None in sizes else max(filter(None, sizes), default=0)


def _check_account(pod: Pod, plan: Plan) -> None:
    account = pod.get(ACCOUNT) or pod.get(ACCOUNT_ALIAS) or ""
    if account in plan.chosen_accounts or pod.authorship.account_writer(account) < Rank.AUTHOR:
        return
    for bound in plan.name_lists[ACCOUNTS]:
        if account not in bound.names:
            choices = listed(bound.names)
            pod.refuse(f"service account {account!r} is not allowed by {bound.cause}. Choose from: {choices}.")


def _check_priority_class(pod: Pod, plan: Plan, stored: Pod | None) -> None:
    """The cluster's global default passes, and so does the class that is stored."""
    name = pod.get(PRIORITY_CLASS)
    if pod.writer(PRIORITY_CLASS) >= Rank.AUTHOR and not (stored and stored.get(PRIORITY_CLASS) == name):
        for why in plan.why_not_allowed(PRIORITY_CLASSES, name, plan.settings.get(PRIORITY_CLASS)):
            pod.refuse(f"priority class {name} {why}")
