"""Gives a pod the accelerators that the settings choose, or takes the pod's accelerators away.

Touches the main container's accelerator resources, node affinity, nodeSelector and tolerations.
"""

from webhook import kueue
from webhook.kube import selectors
from webhook.kube.devices import NEURON_CORE, NEURON_DEVICES, NVIDIA, TPU
from webhook.kube.fields import (
    ANNOTATIONS,
    LIMITS,
    NODE_SELECTOR,
    PREFERRED,
    REQUESTS,
    REQUIRED,
    SCHEDULER,
    TOLERATIONS,
    Field,
)
from webhook.kube.selectors import Requirement, Term
from webhook.mutations import affinity
from webhook.mutations.accelerators import beside_share, holding, own_choice, placing, share, tpu
from webhook.mutations.accelerators.holding import Holding, set_key
from webhook.mutations.placement import tolerate
from webhook.mutations.pod import PodUnderEdit
from webhook.notes import Cause
from webhook.policy import candidates
from webhook.policy.candidates import Candidate, NoCandidateError
from webhook.policy.catalog import accelerator_labels
from webhook.policy.plan import Grant, Plan
from webhook.policy.settings import CHOICE, COUNT, Setting
from webhook.policy.sharing import MIG, TIME_SLICING
from webhook.rank import Rank
from webhook.text import listed


def apply(pod: PodUnderEdit, plan: Plan) -> Plan | None:
    """Carry out the choice of hardware and the count, and return the plan with what was granted, if anything."""
    choice, count = plan.settings.get(CHOICE), plan.settings.get(COUNT)
    if not (choice or count):
        return None
    # If an earlier pass chose the accelerator, keep its count and placement together, or replace both.
    if any(_is_part_of_choice(pod, plan, field) for field in pod.changed_fields):
        if max(setting.rank for setting in (choice, count) if setting) < Rank.RECORDED:
            return None
        pod.withdraw(lambda field: _is_part_of_choice(pod, plan, field))
    held = holding.of_main(pod, plan.catalog)
    choice, count = own_choice.without_overruled_defaults(pod, plan.catalog, choice, count, held)
    if choice and choice.value.share:
        choice, count = share.unless_ruled_out(pod, plan, choice, count, held)
    if count and count.value == 0:
        if choice is None or not choice.value.asks_for_device:
            _remove(pod, plan, held, count.cause)
            return plan._replace(grant=Grant(count.cause, count.rank, models=()))
        count = None  # A stronger source than the `none` names hardware.
    source = choice or count
    if source and (count or held.resources or source.value.asks_for_device):
        try:
            if choice and choice.value.share:
                return plan._replace(grant=share.give(pod, plan, choice, count, held))
            if beside_share.is_needed(held, choice, count):
                return plan._replace(grant=beside_share.place(pod, plan, choice, count, held))
            return plan._replace(grant=_provide(pod, plan, source, choice, count, held))
        except NoCandidateError as error:
            pod.problems.append(source.note(str(error)))
    return None


def _is_part_of_choice(pod: PodUnderEdit, plan: Plan, field: Field) -> bool:
    if field.kind in (REQUESTS, LIMITS, ANNOTATIONS, SCHEDULER.kind) and share.wrote(pod, field):
        return True
    if field.kind is NODE_SELECTOR:
        return field.key in accelerator_labels() and field not in plan.settings
    return field in (REQUIRED, PREFERRED) or (
        field.kind in (REQUESTS, LIMITS) and plan.catalog.is_accelerator(field.key)
    )


def _provide(
    pod: PodUnderEdit, plan: Plan, source: Setting, choice: Setting | None, count: Setting | None, held: Holding
) -> Grant:
    catalog, cause = plan.catalog, source.cause
    if others := held.other_vendors:
        raise NoCandidateError(
            f"the pod already holds another vendor's accelerator, {listed(others)}. Remove one of them."
        )
    if held.has_claims and not held.resources:
        pod.warn(f"{cause} adds devices beside the pod's resource claim. If that is for a GPU, give no count.", cause)
    resource = next(iter(held.resources), None)
    number = count.value if count else sum(held.counts.values())
    if choice is None and (resource not in (None, NVIDIA) or _is_unrestricted(pod, plan)):
        # Any model will do, or the pod's own.
        resource = resource or NVIDIA
        grant = Grant(cause, source.rank)
        for toleration in candidates.tolerations_for(catalog, candidates.taint_of(resource)):
            tolerate(pod, toleration, cause)
    else:
        if choice is None and resource is None:
            resource = _resource_of_own_model(pod, plan)
        own = affinity.required_terms(pod)
        found = own_choice.candidates_that_suit(pod, plan, own, source, choice, resource)
        # Cores are not devices. The pod goes on asking in cores, and another kind of hardware does not inherit them.
        keeps_cores = resource == NEURON_CORE and not count and found[0].resource in NEURON_DEVICES
        if resource == NEURON_CORE and not (count or keeps_cores):
            number = 0
        if found[0].resource == TPU:
            firm = count is not None and count.rank >= source.rank
            partition = choice and choice.value.partition
            number = tpu.place(pod, found[0].model, partition, number or None, firm=firm, cause=cause)
            placing.tolerate_for(pod, found, cause)
        else:
            found = _place(pod, plan, found, own, choice, cause)
        resource, number = NEURON_CORE if keeps_cores else found[0].resource, number or 1
        grant = _grant(found, number, source)
    for other in held.counts.keys() - {resource}:
        set_key(pod, other, None, cause)
    set_key(pod, resource, str(number), count.cause if count else cause)
    return grant


def _is_unrestricted(pod: PodUnderEdit, plan: Plan) -> bool:
    """Tell whether a bare count needs no affinity, which would shut out the models that the catalog lacks."""
    has_divided_nodes = plan.catalog.sharing.is_stated and plan.catalog.sharing.by in (MIG, TIME_SLICING)
    if plan.catalog.lists_available or plan.allowed_models or has_divided_nodes:
        return False
    return _resource_of_own_model(pod, plan) is None


def _resource_of_own_model(pod: PodUnderEdit, plan: Plan) -> str | None:
    own = affinity.required_terms(pod)
    if not any(own):
        return None
    for model in plan.catalog.available:
        if model.labels and any(selectors.implies(term, model.labels[0]) for term in own):
            return model.resource
    return None


def _place(
    pod: PodUnderEdit, plan: Plan, found: tuple[Candidate, ...], own: list[Term], choice: Setting | None, cause: Cause
) -> tuple[Candidate, ...]:
    """Require a node for one of the candidates, and return the candidates that the pod's own placement leaves."""
    possible = tuple(candidate for candidate in found if affinity.admits(own, candidate.term))
    if not possible and not (choice and (choice.value.memory or choice.value.partition)):
        # Only a model was asked for, and the pod may itself select a slice or a time share of it.
        slices = (
            candidate._replace(term=candidates.any_form_of(plan.catalog, candidate.model, own), device_bytes=None)
            for candidate in found
        )
        possible = tuple(candidate for candidate in slices if affinity.admits(own, candidate.term))
    possible = possible or placing.possible(pod, found)  # With none, this raises the error that names both sides.
    placing.keep_to(pod, possible, cause)
    return possible


def _grant(found: tuple[Candidate, ...], number: int, source: Setting) -> Grant:
    smallest = min(candidate.device_bytes or 0 for candidate in found) if found[0].model.is_gpu else 0
    return Grant(source.cause, source.rank, tuple(candidate.model for candidate in found), smallest * number or None)


def _remove(pod: PodUnderEdit, plan: Plan, held: Holding, cause: Cause) -> None:
    catalog = plan.catalog
    # A share by another system than the catalog's is left whole, with the count that goes with the share.
    if not held.shares or held.is_shared_by(catalog.sharing):
        for key in (*held.resources, *(sorted(catalog.sharing.keys) if held.shares else ())):
            set_key(pod, key, None, cause)
    if not all(left.is_empty for left in holding.of_every(pod, catalog)):
        stays = "a sidecar's, a shared, a claimed or another vendor's accelerator stays, with its placement."
        pod.warn(f"{cause}: {stays}", cause)
        return

    def is_for_accelerators(requirement: Requirement) -> bool:
        return catalog.selects_accelerator(requirement) or requirement.key in catalog.platform.slice_labels

    affinity.release(pod, is_for_accelerators, cause)
    for_cpus = frozenset(condition for condition in plan.conditions if not (condition.least or condition.models))
    wanted = [toleration.get("key") for toleration, _ in (plan.given(0, for_cpus) if for_cpus else plan).tolerations]
    # A flavor's selector and tolerations say where the pod's CPUs are counted too, so they stay.
    for entry in kueue.selector_and_tolerations(pod.pod):
        if entry.name in pod.authorship.maybe_added_by_kueue:
            continue
        if entry.path == kueue.TOLERATIONS:
            if catalog.knows_taint(entry.value) and entry.key not in wanted:
                pod.swap(TOLERATIONS, entry.value, None, cause)
        elif (
            is_for_accelerators(*selectors.term_of_labels({entry.key: entry.value}))
            and NODE_SELECTOR(entry.key) not in plan.settings
        ):
            pod.set(NODE_SELECTOR(entry.key), None, cause)
