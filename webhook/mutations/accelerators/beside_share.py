"""Places a pod that already holds a share of a GPU or a claim on the chosen models, and adds no whole card.

Touches node affinity and tolerations, and the number of shares where a resource counts them.
"""

from webhook.kube.devices import NVIDIA, TIME_SHARE
from webhook.kube.fields import LIMITS, REQUESTS
from webhook.mutations import affinity
from webhook.mutations.accelerators import card_parts, own_choice, placing
from webhook.mutations.accelerators.holding import Holding
from webhook.mutations.placement import tolerate
from webhook.mutations.pod import PodUnderEdit
from webhook.policy import candidates, values
from webhook.policy.candidates import Candidate, NoCandidateError
from webhook.policy.plan import Grant, Plan
from webhook.policy.settings import Setting
from webhook.policy.sharing import VOLCANO_COUNT
from webhook.rank import Rank
from webhook.text import listed


def is_needed(held: Holding, choice: Setting | None, count: Setting | None) -> bool:
    """Whether the pod's share or claim stays its way to a GPU. A claim beside a count may be for a network."""
    if held.other_vendors or held.shares:
        return not held.other_vendors
    if choice is None or choice.value.partition:
        return False
    return TIME_SHARE in held.resources or (held.has_claims and not (held.resources or count))


def place(pod: PodUnderEdit, plan: Plan, choice: Setting | None, count: Setting | None, held: Holding) -> Grant | None:
    """Keep the pod to the chosen models. Return a grant only for a share by HAMi or by the catalog's system."""
    source = choice or count
    assert source
    if choice and choice.value.partition not in (None, values.NONE):
        raise NoCandidateError(f"the pod already holds a share of a GPU, {listed(held.shares)}. Remove one of them.")
    found = _require(pod, plan, choice, held) if choice else ()
    is_hami = any(key.startswith("nvidia.com/") for key in held.shares)
    resource = next(
        (name for name in (*held.resources, *held.shares) if name in (NVIDIA, TIME_SHARE, VOLCANO_COUNT)), None
    )
    resource, number = resource or (NVIDIA if is_hami else None), count.value if count else held.count
    if resource:
        for side in (REQUESTS, LIMITS) if count or resource == NVIDIA else ():
            pod.set(side(resource), str(number), count.cause if count else source.cause)
    elif count and number != held.count and count.rank > Rank.AUTHOR:
        share = listed(held.shares)
        raise NoCandidateError(f"the pod already holds a share of a GPU, {share}. Give no count, or remove the share.")
    for toleration in () if found else candidates.tolerations_for(plan.catalog, NVIDIA):
        tolerate(pod, toleration, source.cause)
    if resource != NVIDIA and not held.is_shared_by(plan.catalog.sharing):
        return None
    card = min((fit.device_bytes or 0 for fit in found), default=0)
    size = card_parts.share_bytes(held, card, plan.catalog) if held.shares else card // plan.catalog.sharing.replicas
    return Grant(source.cause, source.rank, tuple(fit.model for fit in found) or None, (size or 0) * number or None)


def _require(pod: PodUnderEdit, plan: Plan, choice: Setting, held: Holding) -> tuple[Candidate, ...]:
    own = affinity.required_terms(pod)
    found = own_choice.candidates_that_suit(pod, plan, own, choice, choice, NVIDIA)
    if not found[0].model.is_gpu and not held.has_claims:
        raise NoCandidateError(f"the pod holds a share of a GPU, and {found[0].model.name} is no GPU. Remove one.")
    found = tuple(fit._replace(term=candidates.any_form_of(plan.catalog, fit.model, own)) for fit in found)
    found = placing.possible(pod, found)
    placing.keep_to(pod, found, choice.cause)
    return found
