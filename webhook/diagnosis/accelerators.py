"""Counts accelerators as bounds do: those of live pods and templates, who holds or waits for them, and the nodes'."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from typing import NamedTuple

import orjson

from webhook import stand_ins
from webhook.diagnosis.preview import Previewer
from webhook.diagnosis.survey import Survey
from webhook.engine import render
from webhook.engine.match import Matcher
from webhook.hardware import claims, holding
from webhook.hardware.facts import Facts
from webhook.hardware.resolve import possible_models
from webhook.kinds.pod_sets import PodSet, faults_in
from webhook.kube import quantity
from webhook.kube.fields import ANNOTATIONS
from webhook.kube.objects import Object, dig, key_of, labels_of, list_at, map_at, name_of, text_at
from webhook.kube.store import COLLECTIONS
from webhook.policy import loader
from webhook.policy.catalog import Catalog
from webhook.policy.fleet import Fleet, Sight
from webhook.policy.seen_models import models_on
from webhook.record import kueue

_ANY_MODEL, _UNKNOWN_MODEL = "any", "unknown"
_MOST_NAMED = 3


class Held(NamedTuple):
    """The accelerators of one pod."""

    number: int
    # One name, several with `|` between, or a word for what the pod leaves open or the catalog lacks.
    model: str


class Tally:
    """Reads pods that are alike only once, as a cluster has thousands of pods and few shapes."""

    def __init__(self, previewer: Previewer, sight: Sight | None = None) -> None:
        """If the policies are not known, count by the bundled catalog and what a `sight` of the nodes adds to it."""
        if (policies := previewer.policies) is None:
            fleet = sight and Fleet().after(sight, date.today())
            policies = loader.load(None, fleet).with_store(previewer.reader.store)
        self.policies = policies
        self._read = cache(self._read_shape)
        # Why each claim that counts as none cannot be told.
        self.unread_claims: dict[str, None] = {}

    def of_pod(self, pod: Object, namespace: str) -> Held:
        spec = map_at(pod, "spec")
        shape: Object = {key: spec[key] for key in ("nodeSelector", "affinity", "resourceClaims") if key in spec}
        for part in ("containers", "initContainers"):
            shape[part] = list(map(_devices_of, list_at(spec, part)))
        annotations = map_at(pod, "metadata", "annotations").items()
        shares = {key: value for key, value in annotations if holding.is_held_by(ANNOTATIONS(key))}
        return self._read(namespace, orjson.dumps({"kind": "Pod", "metadata": {"annotations": shares}, "spec": shape}))

    def of_pod_sets(self, pod_sets: Iterable[PodSet], namespace: str) -> Counter[str]:
        """Add up, by model, the pods that some groups ask for now."""
        total: Counter[str] = Counter()
        for pod_set in (one for one in pod_sets if not faults_in(one)):
            number, model = self.of_pod(pod_set.pod, namespace)
            total[model] += number * pod_set.pods.now
        return +total

    def _read_shape(self, namespace: str, text: bytes) -> Held:
        inventory = Matcher(self.policies, namespace)
        pod_set = inventory.table.pod_set_as_made(orjson.loads(text))
        if faults_in(pod_set):
            return Held(0, _UNKNOWN_MODEL)
        self.unread_claims |= dict.fromkeys(claims.unread_in(pod_set.pod["spec"], inventory))
        if not (number := quantity.whole(holding.total(pod_set.pod, inventory))):
            return Held(0, _UNKNOWN_MODEL)
        catalog = inventory.catalog
        possible = possible_models(Facts.of(render.open_pod(pod_set), inventory), catalog.models.values())
        if len(possible) > _MOST_NAMED:
            possible = catalog.on_offer(possible)
        names = "|".join(sorted(model.name for model in possible))
        return Held(number, _ANY_MODEL if len(possible) > _MOST_NAMED else names or _UNKNOWN_MODEL)


def _devices_of(container: Object) -> Object:
    """Leave out a container's sizes, which would make most pods differ."""
    amounts = {side: map_at(container, "resources", side).items() for side in ("requests", "limits")}
    devices = {side: {name: amount for name, amount in items if "/" in name} for side, items in amounts.items()}
    claims_used = {"claims": list_at(container, "resources", "claims")}
    return {
        "name": container.get("name"),
        "restartPolicy": container.get("restartPolicy"),
        "resources": devices | claims_used,
    }


class Use(NamedTuple):
    """Some accelerators of one model that a pod or a workload holds or waits for."""

    namespace: str
    workload: str
    # The pod's labels, and over them its workload's.
    labels: Object
    model: str
    held: int
    waiting: int


class Capacity(NamedTuple):
    """What the nodes have now."""

    model_of_node: dict[str, str]
    by_model: Counter[str]


def sight_of(previewer: Previewer) -> Sight | None:
    """Read the nodes with their devices, or return None if the caller may not."""
    # The nodes are closed to most users, which is no cause for a warning.
    reader = previewer.reader.quiet()
    if (nodes := reader.nodes()) is None:
        return None
    own_labels = previewer.policies.catalog.written_labels if previewer.policies else ()
    slices, classes = (reader.if_installed(COLLECTIONS[kind]) for kind in ("ResourceSlice", "DeviceClass"))
    return Sight.of(nodes, slices, classes, (), own_labels)


def capacity_of(sight: Sight, catalog: Catalog) -> Capacity:
    """Count a slice or a time share as one, as it counts in a pod."""
    found, names = Capacity({}, Counter()), {}
    for node, (_, shape) in zip(sight.nodes, sight.shapes(), strict=True):
        if not shape.has_accelerators:
            continue
        if shape not in names:
            names[shape] = "|".join(model.name for model in models_on(shape, catalog)) or _UNKNOWN_MODEL
        found.model_of_node[node] = names[shape]
        # A driver may publish the very devices that a plugin offers.
        found.by_model[names[shape]] += max(sum(dict(part).values()) for part in (shape.devices, shape.claimable))
    return found


def uses_in(survey: Survey, tally: Tally, capacity: Capacity | None) -> Iterator[Use]:
    """A pod holds from when it has a node until it is gone. Before that it waits, as does what Kueue has suspended."""
    # By pod, the title and the labels of its workload.
    owners: dict[tuple[str, str], tuple[str, Object]] = {}
    for workload in survey.workloads:
        for job in survey.jobs_of(workload):
            title, labels = _title_of(workload), labels_of(workload) | labels_of(job)
            pods = (pod for cluster in survey.clusters_of(job) for pod in survey.pods_of(cluster))
            owners |= {key_of(pod): (title, labels) for pod in pods}
            kind, namespace = survey.table.kind_of(job), key_of(job)[0]
            is_queued = any(kind.suspension(job)) and kueue.has_queue(job) and not kind.is_finished(job)
            if is_queued and not stand_ins.is_stand_in(job):
                for model, number in tally.of_pod_sets(kind.every_pod_set(job), namespace).items():
                    yield Use(namespace, title, labels, model, 0, number)
    for pod in survey.every_pod or ():
        namespace, node = key_of(pod)[0], text_at(pod, "spec", "nodeName")
        number, model = tally.of_pod(pod, namespace)
        if not number or (not node and "deletionTimestamp" in pod["metadata"]):
            continue
        title, labels = owners.get(key_of(pod)) or (_title_of(pod), {})
        if capacity and capacity.model_of_node.get(node, _UNKNOWN_MODEL) != _UNKNOWN_MODEL:
            model = capacity.model_of_node[node]
        yield Use(namespace, title, labels_of(pod) | labels, model, number if node else 0, 0 if node else number)


def _title_of(document: Object) -> str:
    """Name a workload. A pod whose workload is not known goes by its controller."""
    owners = list_at(document, "metadata", "ownerReferences") if document["kind"] == "Pod" else ()
    owner = next((one for one in owners if dig(one, ("controller",))), None)
    return f"{owner['kind']}/{owner['name']}" if owner else f"{document['kind']}/{name_of(document)}"
