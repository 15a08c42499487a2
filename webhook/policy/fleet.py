"""The shapes of the nodes that a cluster has had, as the replicas remember them.

Nodes that are alike make one shape, so nothing that follows from a fleet grows with the number of nodes.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property, lru_cache
from typing import NamedTuple

import orjson

from webhook.kube import devices, quantity
from webhook.kube.nodes import PASSING_TAINTS, Nodes, NodeSet, blocking_taints
from webhook.kube.objects import Json, Object, labels_of, list_at, map_at, name_of, uid_of
from webhook.kube.pods import MIG_PREFIX
from webhook.policy import sharing, values
from webhook.policy.platforms import INSTANCE_TYPE_LABELS, MEMORY_LABEL, accelerator_labels, platforms

# The ConfigMap's key, and the version of its format.
KEY, _VERSION = "fleet.json", 1
_FORGOTTEN_AFTER = timedelta(days=90)
# A ConfigMap holds 1 MiB.
_MOST_BYTES = 800_000
_OTHER_LABELS = (MEMORY_LABEL, sharing.STRATEGY_LABEL, *sharing.REPLICA_LABELS, "amd.com/gpu.product-name")

Amounts = tuple[tuple[str, int], ...]


@lru_cache(maxsize=1)
def hardware_labels() -> frozenset[str]:
    """Return the labels that every shape keeps."""
    return accelerator_labels().union(_OTHER_LABELS, ["karpenter.k8s.aws/instance-accelerator-name"])


class Shape(NamedTuple):
    """What some nodes have in common."""

    # The hardware labels, and others for which None says that the nodes lack them. Of any other label nothing is known.
    labels: tuple[tuple[str, str | None], ...]
    # The key, value and effect of each taint that keeps pods away.
    taints: tuple[tuple[str, ...], ...]
    # The accelerators by resource, from a device plugin and from ResourceSlices.
    devices: Amounts
    claimable: Amounts
    # HAMi or Volcano, if its device plugin has registered the nodes.
    shared_by: str

    @property
    def has_accelerators(self) -> bool:
        return bool(self.devices or self.claimable)

    @property
    def label_values(self) -> dict[str, str]:
        return {key: value for key, value in self.labels if value is not None}


class SeenNode(NamedTuple):
    """One node, cut down to what a fleet needs."""

    uid: str
    shape: Shape
    # Its other allocatable amounts, in thousandths.
    sizes: Amounts
    # The platforms whose marks it has.
    marks: tuple[str, ...]

    @classmethod
    def of(cls, node: Object, flavor_keys: Collection[str]) -> "SeenNode":
        labels, allocatable = labels_of(node), _amounts(map_at(node, "status", "allocatable"))
        # An unhealthy device leaves the allocatable amount, but stays in the capacity.
        capacity = allocatable | _amounts(map_at(node, "status", "capacity"))
        held = {name: quantity.whole(amount) for name, amount in capacity.items() if devices.counts_devices(name)}
        kept: dict[str, str | None] = {key: labels[key] for key in hardware_labels().intersection(labels)}
        # An autoscaler may bring hundreds of types of CPU machine.
        kept |= {key: labels.get(key) for key in (*flavor_keys, *(INSTANCE_TYPE_LABELS if held or kept else ()))}
        lasting = (taint for taint in blocking_taints(node) if not taint["key"].startswith(PASSING_TAINTS))
        taints = sorted((taint["key"], taint.get("value") or "", taint["effect"]) for taint in lasting)
        systems = (by for key, by in sharing.REGISTERS.items() if key in map_at(node, "metadata", "annotations"))
        shape = Shape(tuple(sorted(kept.items())), tuple(taints), tuple(sorted(held.items())), (), next(systems, ""))
        sizes = tuple(item for item in allocatable.items() if item[0] not in held and _is_size(item[0]))
        marks = tuple(name for name, platform in platforms().items() if platform.has_marked(node))
        return cls(uid_of(node), _shared(shape), sizes, marks)


@lru_cache(maxsize=1024)
def _shared(shape: Shape) -> Shape:
    """Return one object for equal shapes, as thousands of nodes are kept."""
    return shape


def _is_size(resource: str) -> bool:
    return resource in ("cpu", "memory", "ephemeral-storage") or "/" in resource


def _amounts(resources: Object) -> dict[str, int]:
    return {name: amount for name, text in resources.items() if (amount := quantity.parse_or_none(text))}


class Memory(NamedTuple):
    """What is remembered of one shape."""

    # The most of each other resource that any of its nodes has had.
    sizes: Mapping[str, int]
    # The uid of a node that had the shape, and the last day on which any did.
    witness: str
    day: str


class Sight(NamedTuple):
    """What a cluster has now."""

    nodes: Mapping[str, SeenNode]
    # By a node's name, the devices in its ResourceSlices.
    claimable: Mapping[str, Mapping[str, int]] = {}
    # The `devices.offer_of` each DeviceClass.
    offers: Collection[tuple[str, str]] = ()
    flavors: Mapping[str, Mapping[str, str]] = {}
    api_groups: Collection[str] = ()

    @classmethod
    def of(
        cls,
        nodes: Iterable[Object],
        slices: Iterable[Object],
        classes: Iterable[Object],
        flavors: Iterable[Object],
        own_labels: Iterable[str] = (),
    ) -> "Sight":
        """Read whole objects. `own_labels` are further keys to keep, by which a catalog knows its models."""
        by_flavor = {name_of(flavor): map_at(flavor, "spec", "nodeLabels") for flavor in flavors}
        keys = {key for labels in by_flavor.values() for key in labels}.union(own_labels)
        seen = {name_of(node): SeenNode.of(node, keys) for node in nodes}
        offers = list(map(devices.offer_of, classes))
        return cls(seen, devices.by_node(map(devices.published_in, slices)), offers, by_flavor)

    def shapes(self) -> Iterable[tuple[SeenNode, Shape]]:
        for name, node in self.nodes.items():
            claimable = tuple(sorted(self.claimable.get(name, {}).items()))
            yield node, node.shape._replace(claimable=claimable) if claimable else node.shape


@dataclass(frozen=True)
class Fleet:
    """The shapes that have been seen, and what else of a cluster bears on the catalog."""

    shapes: Mapping[Shape, Memory] = field(default_factory=dict)
    # The platforms whose marks the cluster has.
    marks: tuple[str, ...] = ()
    served: tuple[str, ...] = ()
    flavors: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # For each served resource that is accelerators under a name of the admin's, the usual resource of those.
    aliases: Mapping[str, str] = field(default_factory=dict)

    def after(self, sight: Sight, today: date) -> "Fleet":
        """Return what is remembered once a sight is added. Replicas that see the same come to the same fleet."""
        members: dict[Shape, list[SeenNode]] = {}
        present: dict[str, Shape] = {}
        for node, shape in sight.shapes():
            members.setdefault(shape, []).append(node)
            present[node.uid] = shape
        oldest = (today - _FORGOTTEN_AFTER).isoformat()
        shapes = {
            shape: memory
            for shape, memory in self.shapes.items()
            if memory.day >= oldest and not _is_outdated(shape, present.get(memory.witness))
        }
        for shape, nodes in members.items():
            earlier = self.shapes.get(shape, Memory({}, "", ""))
            sizes = dict(earlier.sizes)
            for name, amount in {size for node in nodes for size in node.sizes}:
                sizes[name] = max(amount, sizes.get(name, 0))
            witness = earlier.witness if present.get(earlier.witness) == shape else min(node.uid for node in nodes)
            shapes[shape] = Memory(sizes, witness, max(earlier.day, today.isoformat()))
        marks = {name for node in sight.nodes.values() for name in node.marks} if sight.nodes else set(self.marks)
        marks |= {name for name, platform in platforms().items() if platform.marks.get("apiGroup") in sight.api_groups}
        served = {name: usual for name, usual in sorted(sight.offers) if name}
        aliases = {name: usual for name, usual in served.items() if usual and not devices.counts_devices(name)}
        return Fleet(shapes, tuple(sorted(marks)), tuple(served), sight.flavors, aliases)

    def offered_by(self, shape: Shape) -> dict[str, int]:
        """Return the accelerators of a shape that a pod can ask for by a resource."""
        return {name: count for name, count in shape.claimable if name in self.served} | dict(shape.devices)

    def slices_of(self, shape: Shape) -> set[str]:
        """Return the MIG profiles that a shape offers as resources, or names in its labels."""
        names = [*self.offered_by(shape), *(value for key, value in shape.labels if key in accelerator_labels())]
        ends = ((name or "").removeprefix(MIG_PREFIX).removesuffix("-SHARED").rpartition("-MIG-")[2] for name in names)
        return set(filter(values.is_mig_profile, ends))

    @cached_property
    def accelerator_shapes(self) -> list[Shape]:
        return [shape for shape in self.shapes if shape.has_accelerators]

    @cached_property
    def index(self) -> Nodes:
        """The shapes as nodes, in the order of `shapes`."""
        return Nodes([self._as_node(*item) for item in self.shapes.items()], hardware_labels())

    @cached_property
    def with_accelerators(self) -> NodeSet:
        return sum(1 << position for position, shape in enumerate(self.shapes) if shape.has_accelerators)

    @cached_property
    def sized_resources(self) -> frozenset[str]:
        return frozenset(name for memory in self.shapes.values() for name in memory.sizes)

    def _as_node(self, shape: Shape, memory: Memory) -> Object:
        amounts = {name: f"{amount}m" for name, amount in memory.sizes.items()}
        return {
            "metadata": {"labels": dict(shape.labels)},
            "spec": {"taints": [dict(zip(("key", "value", "effect"), taint, strict=True)) for taint in shape.taints]},
            "status": {"allocatable": amounts | {name: str(count) for name, count in self.offered_by(shape).items()}},
        }

    def encode(self) -> str:
        """Return the text to store. Past a ConfigMap's size, CPU shapes go first, and then those seen longest ago."""
        entries, room = [], _MOST_BYTES
        by_need = sorted(self.shapes.items(), key=lambda one: (one[0].has_accelerators, one[1].day, repr(one[0])))
        for shape, memory in reversed(by_need):
            entry = _entry_of(shape, memory)
            if (room := room - len(orjson.dumps(entry))) > 0:
                entries.append(entry)
        stored = {"v": _VERSION, "marks": self.marks, "served": self.served, "flavors": self.flavors, "shapes": entries}
        stored |= {"aliases": self.aliases} if self.aliases else {}
        return orjson.dumps(stored, option=orjson.OPT_SORT_KEYS).decode()

    @classmethod
    def decode(cls, text: str) -> "Fleet":
        """Read a stored text. One that is empty or malformed is an empty fleet, which the replicas fill again."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            stored = orjson.loads(text)
            flavors = {name: dict(_texts(labels)) for name, labels in stored["flavors"].items()}
            if stored["v"] == _VERSION:
                shapes = dict(map(_remembered_in, stored["shapes"]))
                marks, served = (tuple(map(str, stored[key])) for key in ("marks", "served"))
                return cls(shapes, marks, served, flavors, dict(_texts(stored.get("aliases", {}))))
        return cls()


def _is_outdated(shape: Shape, witness: Shape | None) -> bool:
    """Whether the nodes of a shape have been changed in place, as opposed to removed.

    A node that has lost all its accelerators is broken or on its way out, and shows nothing of its pool.
    """
    return witness is not None and (witness.has_accelerators or not shape.has_accelerators)


def _entry_of(shape: Shape, memory: Memory) -> Object:
    return {
        "labels": dict(shape.labels),
        "taints": shape.taints,
        "devices": dict(shape.devices),
        "claimable": dict(shape.claimable),
        "sharedBy": shape.shared_by,
        "sizes": {name: quantity.spell(name, amount) for name, amount in memory.sizes.items()},
        "witness": memory.witness,
        "day": memory.day,
    }


def _remembered_in(entry: Object) -> tuple[Shape, Memory]:
    labels = tuple(sorted((key, None if value is None else str(value)) for key, value in entry["labels"].items()))
    taints = tuple((str(key), str(value), str(effect)) for key, value, effect in list_at(entry, "taints"))
    held, claimable = (
        tuple(sorted((name, int(n)) for name, n in entry[key].items())) for key in ("devices", "claimable")
    )
    memory = Memory(_amounts(entry["sizes"]), str(entry["witness"]), str(entry["day"]))
    return Shape(labels, taints, held, claimable, str(entry["sharedBy"])), memory


def _texts(labels: Json) -> Iterable[tuple[str, str]]:
    return ((key, str(value)) for key, value in labels.items())
