"""Finds the slices and shares that some models offer under the catalog's `sharing`."""

from collections.abc import Iterable

from webhook.kube.devices import NVIDIA
from webhook.policy import values
from webhook.policy.catalog import Catalog, Model
from webhook.policy.sharing import MEBIBYTE, MIG, Portion
from webhook.text import listed

Offer = tuple[Model, Portion]


def that_fit(catalog: Catalog, models: Iterable[Model], need: int | None) -> list[Offer]:
    """List the parts of the models that have `need` bytes: slices smallest first, and shares in the models' order."""
    offers = [
        (model, portion)
        for model in models
        if model.resource == NVIDIA
        for portion in catalog.sharing.portions(model.usable_bytes or 0, model.mig_profiles, need)
    ]
    return sorted(offers, key=lambda offer: (offer[1].size, offer[1].profile)) if catalog.sharing.by == MIG else offers


def largest(catalog: Catalog, models: Iterable[Model]) -> Offer | None:
    """Return the largest part that any of the models offers."""
    return max(that_fit(catalog, models, None), key=lambda offer: offer[1].size, default=None)


def spelled(size: int) -> str:
    """Spell a part's memory so that a request for the text fits in the part."""
    return f"{size // 10**9}GB" if size % 10**9 == 0 else f"{size // MEBIBYTE}Mi"


def shortfall(catalog: Catalog, models: list[Model], need: values.GpuMemory, permitted: list[Model]) -> str:
    """Word why no part of the models has the memory, and what would work. `permitted` are all that a pod may have."""
    instead = dict.fromkeys(model.name for model, _ in that_fit(catalog, permitted, need.size))
    advice = f"Name one that fits ({listed(instead)}), or ask" if instead else "Ask"
    advice += " for a whole card with gpu-memory."
    if not (offer := largest(catalog, models)):
        names = listed(model.name for model in models)
        return f"this cluster divides cards by {catalog.sharing.by}, which offers no part of {names}. {advice}"
    model, (size, profile) = offer
    part = f"{spelled(size)} ({f'{profile} of ' if profile else ''}{model.name})"
    return f"no share by {catalog.sharing.by} has {need.text}; the largest is {part}. {advice}"
