"""Tells which models a shape of node has, and describes those that the catalog lacks."""

import re

from webhook.kube import selectors
from webhook.kube.objects import Object
from webhook.policy.catalog import Catalog
from webhook.policy.fleet import Fleet, Shape
from webhook.policy.models import Model
from webhook.policy.platforms import MEMORY_LABEL, PRODUCT_LABEL
from webhook.policy.schema import ModelSpec

# What GPU Feature Discovery adds to the product of a divided card.
_FORM = re.compile(r"(-MIG-[0-9a-z.]+)?(-SHARED)?$")


def models_on(shape: Shape, catalog: Catalog) -> list[Model]:
    """Return the models for which the catalog's labels select a shape, whether its cards are whole or divided."""
    labels = as_if_whole(shape)
    named = {model for label in labels.items() for model in catalog.with_label(*label)}
    met = (model for model in named if model.labels and not selectors.unmet(model.labels, labels))
    return sorted(met, key=lambda model: model.name)


def as_if_whole(shape: Shape) -> dict[str, str]:
    """Return the labels that a shape would have if its cards were not divided."""
    return {key: _FORM.sub("", value) if key == PRODUCT_LABEL else value for key, value in shape.label_values.items()}


def further_models(catalog: Catalog, fleet: Fleet) -> dict[str, ModelSpec]:
    """Describe the models that the catalog lacks, and the labels and slices that it lacks for those that it has."""
    entries: dict[str, Object] = {}
    selected = {model for shape in fleet.accelerator_shapes for model in models_on(shape, catalog)}
    key = catalog.platform.selecting_label  # The shapes that have it come first, so that its values are learnt.
    for shape in sorted(fleet.accelerator_shapes, key=lambda shape: (key not in shape.label_values, repr(shape))):
        models = models_on(shape, catalog)
        for name in [model.name for model in models] or _learn(shape, catalog, entries, selected):
            known = catalog.models[name].mig_profiles if name in catalog.models else ()
            profiles = entries.get(name, {}).get("migProfiles", known)
            if new := sorted(fleet.slices_of(shape).difference(profiles)):
                entries.setdefault(name, {})["migProfiles"] = [*profiles, *new]
    return {name: ModelSpec.model_validate(entry) for name, entry in entries.items()}


def _learn(shape: Shape, catalog: Catalog, entries: dict[str, Object], selected: set[Model]) -> list[str]:
    """Add the entry by which a shape that matches no model can be selected, and return the model's name, if any.

    `selected` are the models whose labels select some other shape.
    """
    platform, labels = catalog.platform, as_if_whole(shape)
    is_on_platform = platform.selecting_label in labels
    key = platform.selecting_label if is_on_platform else PRODUCT_LABEL
    product = labels.get(PRODUCT_LABEL) or (None if platform.instance_type_label else labels.get(key))
    is_nvidias = any(name.startswith(("nvidia.com/", "volcano.sh/")) for name, _ in (*shape.devices, *shape.claimable))
    if not (product and is_nvidias):
        return []
    name = re.sub(r"(?i)^(nvidia-)?(tesla-|geforce-)?", "", product).upper() or product
    known = next((catalog.find(spelling) for spelling in (product, name) if catalog.knows(spelling)), None)
    name, wanted = known.name if known else name, {key: labels[key]}
    # A model has one set of labels. Those of the platform stay if any node has them.
    earlier = {one.key: list(one.values) for one in known.labels} if known and is_on_platform else {}
    if not is_on_platform:
        is_taken = known in selected or key not in entries.get(name, {}).get("nodeLabels", [key])
        if is_taken or "platform" in catalog.spec.model_fields_set:
            return []
    elif platform.memory_label and labels.get(platform.memory_label) and not earlier:
        wanted[platform.memory_label] = labels[platform.memory_label]
    elif catalog.with_label(key, labels[key]) - {known} or list(earlier) not in ([], [key]):
        return []  # Its label would select other cards too, as that of a machine with a part of a card does.
    entry = entries.setdefault(name, {})
    own = entry.setdefault("nodeLabels", earlier)
    for label, value in wanted.items():
        own[label] = list(dict.fromkeys([*own.get(label, ()), value]))
    if not (known and known.sold_bytes):
        _learn_memory(shape, catalog, entry)
    return [name]


def _learn_memory(shape: Shape, catalog: Catalog, entry: Object) -> None:
    """Give a model's entry the memory of a shape's cards, unless another shape's have less."""
    labels = shape.label_values
    text = labels.get(MEMORY_LABEL) or labels.get(catalog.platform.memory_label or "", "")
    if "-MIG-" in labels.get(PRODUCT_LABEL, "") or not re.fullmatch("[1-9][0-9]{2,6}", text):
        return
    mebibytes = min(int(text), int(entry.get("usableMemory", text).removesuffix("Mi")))
    alike = (model.sold_bytes for model in catalog.models.values() if model.driver_bytes == mebibytes * 2**20)
    if sold_bytes := next(filter(None, alike), None):
        gigabytes = sold_bytes // 10**9
    elif mebibytes % 1024:  # With ECC, a driver reports less than the size that a card is sold as, which is even.
        gigabytes = -(-mebibytes // 2048) * 2
    else:
        gigabytes = mebibytes // 1024
    entry |= {"memory": f"{gigabytes}GB", "usableMemory": f"{mebibytes}Mi"}
