"""Works out how much of a card a pod's slices and shares are. Touches nothing.

All is read from the pod and not from the choice, so that a template and its pods get the same answer.
"""

import re
from fractions import Fraction

from webhook.kube import quantity, selectors
from webhook.kube.devices import MIG_PREFIX, TIME_SHARE
from webhook.kube.fields import NODE_SELECTOR
from webhook.kube.selectors import Term
from webhook.mutations import affinity
from webhook.mutations.accelerators.holding import Holding, whole
from webhook.mutations.pod import PodUnderEdit
from webhook.policy import candidates, values
from webhook.policy.catalog import NVIDIA, Catalog, Model, accelerator_labels
from webhook.rank import Rank

_PROFILE = re.compile(r"[0-9]g\.[0-9]{1,4}gb")
# The keys that size a share in MiB, and those that size a share as a part of the card, with the value for all of it.
_MEBIBYTES = ("nvidia.com/gpumem", "volcano.sh/vgpu-memory", "gpu-memory")
_PARTS = {"nvidia.com/gpumem-percentage": 100, "volcano.sh/vgpu-memory-percentage": 100, "gpu-fraction": 1}


def own_terms(pod: PodUnderEdit) -> list[Term]:
    """List the pod's terms that a node could meet. A flavor's selector is left out, as Kueue has counted by then."""
    of_flavor = {key for key in pod.spec.get("nodeSelector") or () if pod.writer(NODE_SELECTOR(key)) is Rank.KUEUE}
    return [term for term in affinity.required_terms(pod, of_flavor) if selectors.compatible(term, term)]


def cards(pod: PodUnderEdit, catalog: Catalog, held: Holding) -> Fraction | None:
    """Return how many cards the pod's accelerators come to by memory, or None if that cannot be known."""
    if held.has_parts_of_others or (held.has_claims and not held.devices and not held.shares):
        return None
    parts = {part for term in own_terms(pod) for part in _parts_on(term, catalog, held)}
    return part * held.count if len(parts) == 1 and (part := parts.pop()) is not None else None


def share_bytes(held: Holding, card_bytes: int) -> int | None:
    """Return the memory of each of a container's shares, or None if the shares are sized in an unknown way."""
    for key, value in held.shares.items():
        if key in _MEBIBYTES:
            return whole(value) * 2**20
        if key in _PARTS:
            return card_bytes * (quantity.parse_or_none(value) or 0) // (quantity.UNIT * _PARTS[key])
    # HAMi and Volcano give all of a card's memory to a share that names none.
    return card_bytes if all(key.startswith(("nvidia.com/", "volcano.sh/v")) for key in held.shares) else None


def _parts_on(term: Term, catalog: Catalog, held: Holding) -> set[Fraction | None]:
    """Return the part of a card that one of the accelerators may be, on each kind of node that meets a term."""
    chosen = [needed for needed in term if needed.key in accelerator_labels() and needed.needs_label]
    if TIME_SHARE in held.resources or any(
        needed.key == catalog.platform.sharing_label or all(text.endswith("-SHARED") for text in needed.values or "-")
        for needed in chosen
    ):
        return {None}
    models = [model for model in catalog.available if model.resource == NVIDIA and model.labels]
    slices = [name for name in held.resources if name.startswith(MIG_PREFIX)]
    slices += (text for needed in chosen if all(map(_PROFILE.search, needed.values)) for text in needed.values)
    if not (slices or held.shares):
        return {Fraction(1)}
    models = [model for model in models if selectors.compatible(term, candidates.any_form_of(catalog, model, [term]))]
    if not slices:
        return {_share_of(held, model) for model in models}
    profiles = {profile for text in slices for profile in _PROFILE.findall(text)}
    divided = ((profile, model) for profile in profiles for model in models if profile in model.mig_profiles)
    return {_part(values.profile_bytes(profile), model.sold_bytes) for profile, model in divided} or {None}


def _share_of(held: Holding, model: Model) -> Fraction | None:
    if part := next((key for key in held.shares if key in _PARTS), None):
        return _part(quantity.parse_or_none(held.shares[part]), quantity.UNIT * _PARTS[part])
    return _part(share_bytes(held, model.usable_bytes or 0), model.usable_bytes)


def _part(size: int | None, whole_size: int | None) -> Fraction | None:
    return min(Fraction(size, whole_size), Fraction(1)) if size and whole_size else None
