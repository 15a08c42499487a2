"""Works out from a fleet what a catalog would otherwise have to say: the platform, the models and the sharing."""

import re
from collections import Counter
from collections.abc import Iterator

from webhook.kube.objects import Object
from webhook.kube.pods import MIG_PREFIX, NVIDIA, TIME_SHARE
from webhook.policy import sharing
from webhook.policy.catalog import Catalog, Findings, FlavorLabel
from webhook.policy.fleet import Fleet, Shape
from webhook.policy.platforms import INSTANCE_TYPE_LABELS, PRODUCT_LABEL, accelerator_labels, platforms
from webhook.policy.schema import CatalogSpec, SharingSpec
from webhook.policy.seen_models import as_if_whole, further_models, models_on

# A pool with one of these labels has one kind of machine.
_POOL_LABELS = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.io/hostname",
)
# A pool with one of these may bring any machine, so what it has had so far says nothing of what it can bring.
_OPEN_POOL_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name", "cloud.google.com/compute-class")
# Labels that say where a machine is or how it is paid for, and so nothing of its cards.
_NOT_HARDWARE = re.compile(
    r"topology|zone|region|spot|preemptible|capacity-?type|priority|provisioning|/(arch|os)$", re.IGNORECASE
)
_PREFERRED_SYSTEMS = (sharing.HAMI, sharing.VOLCANO, sharing.MIG, sharing.TIME_SLICING)


def completed(written: Catalog, fleet: Fleet | None) -> Catalog:
    """Return a catalog with what a fleet shows, for each key that the catalog leaves out."""
    return written if fleet is None else written.with_findings(findings_for(written, fleet))


def findings_for(written: Catalog, fleet: Fleet) -> Findings:
    found = Findings(platform=platform_of(fleet))
    found = found._replace(accelerators=further_models(written.with_findings(found), fleet))
    catalog = written.with_findings(found)
    models = {shape: [model.name for model in models_on(shape, catalog)] for shape in fleet.accelerator_shapes}
    seen: dict[str, set[str]] = {}
    divided: dict[str, set[str]] = {}
    replicas: dict[str, int] = {}
    unshared: set[str] = set()
    for shape, names in models.items():
        for name in names:
            seen.setdefault(name, set()).update(fleet.slices_of(shape))
            if _passes_for_whole(shape, catalog, fleet):
                divided.setdefault(name, set()).add(shape.label_values[PRODUCT_LABEL])
            if number := (division_of(shape, fleet) or {}).get("replicas"):
                replicas[name] = max(number, replicas.get(name, 0))
            if not shape.shared_by and NVIDIA in fleet.offered_by(shape):
                unshared.add(name)
    return found._replace(
        mig_strategy=_mig_strategy(fleet) if not catalog.platform.partition_label else None,
        sharing=_sharing_of(fleet),
        seen={name: tuple(sorted(profiles)) for name, profiles in seen.items()},
        unshared=frozenset(unshared),
        flavor_labels=tuple(_flavor_labels(catalog, models, fleet)),
        divided={name: tuple(sorted(products)) for name, products in divided.items()},
        replicas=replicas,
        aliases=fleet.aliases,
    )


def _passes_for_whole(shape: Shape, catalog: Catalog, fleet: Fleet) -> bool:
    """Whether a shape offers parts of cards as GPUs, and only GPU Feature Discovery's product says so."""
    labels = shape.label_values
    is_divided = labels.get(PRODUCT_LABEL) != as_if_whole(shape).get(PRODUCT_LABEL)
    return is_divided and NVIDIA in fleet.offered_by(shape) and catalog.platform.slice_labels.isdisjoint(labels)


def platform_of(fleet: Fleet) -> str | None:
    """Return the platform that can select the most shapes. Of equals, one that an autoscaler knows is first.

    GPU Feature Discovery labels every node, but brings no pool back from zero. So a cloud that the cluster is on beats
    it, and a model that only other nodes have is learnt by its product. A model on both kinds of node needs its labels.
    """
    best, most = None, -1
    selected_by_best: set[Shape] = set()
    for name in platforms():
        is_marked = name in fleet.marks
        if name == "gke-autopilot" and not is_marked:
            continue  # It has the labels of any GKE cluster.
        if name == "nvidia" and best in fleet.marks and most > 0 and not _splits_a_model(selected_by_best, fleet):
            continue
        catalog = Catalog(CatalogSpec.model_validate({"platform": name}))
        selected = {shape for shape in fleet.accelerator_shapes if _can_select(shape, catalog, is_marked=is_marked)}
        if len(selected) > most and (selected or is_marked):
            best, most, selected_by_best = name, len(selected), selected
    return best


def _splits_a_model(selected: set[Shape], fleet: Fleet) -> bool:
    """Whether the shapes that a platform's labels select are only some of those that have one product."""
    products = {shape: as_if_whole(shape).get(PRODUCT_LABEL) for shape in fleet.accelerator_shapes}
    in_reach = {products[shape] for shape in selected} - {None}
    return any(product in in_reach for shape, product in products.items() if shape not in selected)


def _can_select(shape: Shape, catalog: Catalog, *, is_marked: bool) -> bool:
    """Whether a platform's labels tell a shape's model."""
    platform, labels = catalog.platform, shape.label_values
    is_labelled = platform.selecting_label in labels and platform.model_label in labels
    can_learn = is_labelled and (is_marked or platform.selecting_label == PRODUCT_LABEL)
    return can_learn or bool(models_on(shape, catalog))


def division_of(shape: Shape, fleet: Fleet) -> Object | None:
    """Return the `sharing` keys that describe a shape, or None for one with whole cards."""
    labels, offered = shape.label_values, fleet.offered_by(shape)
    if shape.shared_by or sharing.VOLCANO_COUNT in offered:
        return {"by": shape.shared_by or sharing.VOLCANO}
    is_sliced = any(value.endswith(("-SHARED", sharing.SLICED, sharing.GKE_SLICED)) for value in labels.values())
    counts = [int(labels[key]) for key in sharing.REPLICA_LABELS if re.fullmatch("[0-9]{1,3}", labels.get(key, ""))]
    if (is_sliced or TIME_SHARE in offered) and counts and counts[0] > 1:
        renamed = {"renamed": True} if TIME_SHARE in offered else {}
        return {"by": sharing.TIME_SLICING, "replicas": counts[0], **renamed}
    return {"by": sharing.MIG} if fleet.slices_of(shape) else None


def _sharing_of(fleet: Fleet) -> SharingSpec | None:
    """Take the system that isolates best. Of unequal shapes, the one with the most replicas gives a pod the least."""
    found = [keys for shape in fleet.accelerator_shapes if (keys := division_of(shape, fleet))]
    found.sort(key=lambda keys: (_PREFERRED_SYSTEMS.index(keys["by"]), -keys.get("replicas", 0), "renamed" in keys))
    return SharingSpec.model_validate({key: str(value) for key, value in found[0].items()}) if found else None


def _mig_strategy(fleet: Fleet) -> str | None:
    divided = [fleet.offered_by(shape) for shape in fleet.shapes if fleet.slices_of(shape)]
    if any(name.startswith(MIG_PREFIX) for offered in divided for name in offered):
        return "mixed"
    return "single" if any(NVIDIA in offered for offered in divided) else None


def _flavor_labels(catalog: Catalog, models: dict[Shape, list[str]], fleet: Fleet) -> Iterator[FlavorLabel]:
    """Yield the labels that tell a flavor's models, in the flavors that lack the label of raypolicy's affinity."""
    hidden = (labels for labels in fleet.flavors.values() if catalog.platform.selecting_label not in labels)
    pairs = sorted({pair for labels in hidden for pair in labels.items() if not _NOT_HARDWARE.search(pair[0])})
    found = []
    for key, value in pairs:
        can_tell = key in INSTANCE_TYPE_LABELS or key in accelerator_labels()
        certain = {model.name for model in catalog.with_label(key, value)} if can_tell else set()
        members = [names for shape, names in models.items() if (key, value) in shape.labels]
        if key in _OPEN_POOL_LABELS and not _is_named_for(value, set().union(*members)):
            continue
        if (certain or members) and all(members):
            fixes_model = bool(certain) or key in _POOL_LABELS
            found.append(FlavorLabel(key, value, frozenset(certain.union(*members)), fixes_model))
    # Flavors that divide the models among them by one key are there to tell those apart.
    kinds = Counter(key for key, _ in {(label.key, label.models) for label in found})
    return (label._replace(fixes_model=label.fixes_model or kinds[label.key] > 1) for label in found)


def _is_named_for(pool: str, models: set[str]) -> bool:
    """Whether a pool's name has the name of each of its models, such as `a100` for the A100-80G."""
    return all(model.lower().partition("-")[0] in re.split("[-_.]", pool.lower()) for model in models)
