"""Reads a workload by its kind's declaration: its groups, its suspension and its status."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from webhook.kinds import WRAPPERS, Family, field_named, group_and_kind, steps_of
from webhook.kinds.pod_sets import WORKER, Count, PodSet
from webhook.kinds.told import Need, count_in
from webhook.kube import shape
from webhook.kube.fields import Field
from webhook.kube.objects import (
    Json,
    Object,
    Path,
    as_text,
    count_at,
    dig,
    labels_of,
    list_at,
    map_at,
    name_of,
    text_at,
    true_conditions,
)
from webhook.kube.selectors import Term, term_of_labels
from webhook.kube.store import Store

_TYPES = {"count": shape.Count, "text": shape.Scalar, "flag": bool}


class Progress(NamedTuple):
    """What an operator reports of a workload's pods."""

    is_running: bool = False
    # Why a pod could not be created, or empty. None says that the operator leaves only an event.
    refusal: str | None = None
    # How many pods have ended well, and will not be made again.
    completed: int = 0


class OwnerProgress(NamedTuple):
    """What an operator reports of a workload that has no pods of its own, but makes other workloads."""

    is_running: bool
    # Whether it makes one on a schedule.
    is_periodic: bool
    # The one that is to replace the one that runs, or empty.
    next_name: str
    # The role of the pod that has yet to start the job, or empty.
    awaited_role: str


class Groups:
    """One entry of a kind's `groups`: where one group is, or a list or a map of groups."""

    def __init__(self, spec: Object, *, is_general: bool) -> None:
        self.spec, self.role = spec, spec.get("role", WORKER)
        # It is empty for a general kind's single group, whose paths start at the object.
        self.path = steps_of(spec.get("each") or spec.get("at", ""))
        self.template = steps_of(spec.get("template", ""))
        self._name_at = steps_of(spec.get("nameAt", "name"))
        # What must be at `path`. A general kind does not say whether it has a list or a map.
        self.type: type = object
        if "each" in spec and not is_general:
            self.type = list if "nameAt" in spec else dict
        self.factors, self.at_most = (list(map(steps_of, spec.get(key, ()))) for key in ("count", "atMost"))
        self.grows_to = {name: list(map(steps_of, paths)) for name, paths in spec.get("growsTo", {}).items()}
        # A fault in a count keeps no template from being read.
        self.counts_shape = nested(dict.fromkeys(self.factors + self.at_most, shape.Count))

    def places_in(self, workload: Object, start: Path) -> Iterator[tuple[str | None, Path]]:
        """Yield each group's name and place. A map's key is a name in lower case, as on the group's pods."""
        path = start + self.path
        found = dig(workload, path or self.template)
        if found is None or not isinstance(found, self.type):
            return
        if "each" not in self.spec:
            yield self.spec.get("name"), path
        elif isinstance(found, list):
            for index, group in enumerate(found):
                yield as_text(dig(group, self._name_at)), (*path, index)
        elif isinstance(found, dict):
            for key in found:
                yield as_text(key).lower(), (*path, key)


class WorkloadKind:
    """A kind of workload. A family has a subclass only for what a declaration cannot say.

    Admission comes before schema validation, so any part of a workload may be malformed.
    """

    def __init__(self, spec: Object, family: Family, pod_set_class: type[PodSet]) -> None:
        self.family, self.pod_set_class = family, pod_set_class
        self.resource = family.resources[group_and_kind(spec["resource"])]
        # Whether the operator makes workloads of this kind, from templates that have been admitted already.
        self.is_made_by_operator: bool = spec.get("madeByOperator", False)
        self._cluster = steps_of(spec.get("cluster", ""))
        self._groups = [Groups(entry, is_general=family.is_general) for entry in spec["groups"]]
        # Whether Kubernetes refuses an edit of a template, and whether an edit replaces the pods.
        self.is_fixed, self.rolls = spec.get("edits") == "never", spec.get("edits") == "rolls"
        self._status, self._fails_on_requeue = spec.get("status", {}), spec.get("failsOnRequeue", False)
        self.queues_pods = "queuesPods" in spec
        # Whether Kueue admits it as a whole, by flavors that it must be made to choose again after an edit.
        self.signals_moves = not (self.is_fixed or self.queues_pods)
        # The count that the `scale` subresource writes. Empty if the kind has no such subresource.
        self.scale_path = steps_of(spec.get("scale", ""))
        # The place of an object whose annotations the operator copies to the workloads that it makes.
        self.passes_on = steps_of(spec.get("passesOn", ""))
        self._suspend_path = steps_of(spec.get("suspend", ""))
        # The workload's own fields that `workload` settings write: the flag that holds it back for Kueue, and the
        # field for each lifetime setting.
        self.suspend = _field_at(spec["suspend"], family) if self._suspend_path else None
        self.lifetimes = {setting: _field_at(path, family) for setting, path in spec.get("lifetimes", {}).items()}
        self.own_fields: tuple[Field, ...] = tuple(filter(None, (self.suspend, *self.lifetimes.values())))
        # The shape that the spec at `cluster_path` must have for those to be written.
        self.cluster_shape = nested({steps_of(field.removeprefix("spec.")): int for field in self.own_fields})
        self._shapes = [nested(self._types_in(spec))]

    def _types_in(self, spec: Object) -> dict[Path, shape.Shape]:
        types: dict[Path, shape.Shape] = {("metadata",): shape.METADATA}
        if self._suspend_path:
            types[self._suspend_path] = bool
        types |= {steps_of(path): shape.Count for path in spec.get("lifetimes", {}).values()}
        for groups in self._groups:
            types |= {path: shape.Count for paths in groups.grows_to.values() for path in paths}
        types |= {steps_of(path): _TYPES[name] for path, name in spec.get("types", {}).items()}
        if not self.family.is_general:
            types |= {self._cluster + groups.path: groups.type for groups in self._groups}
        return types

    def reading(self, store: Store, namespace: str) -> Self:
        """Return the kind with a way to read the objects that its workloads in a namespace refer to."""
        return self

    def cluster_path(self, workload: Object) -> Path:
        """Return where a workload has the spec that holds its groups."""
        return self._cluster or ("spec",)

    def templates(self, workload: Object) -> list[PodSet]:
        """Return the groups that run the framework."""
        labels, is_owned = self.family.labels, self.is_owned(workload)
        shared = self.pod_set_class.shared_in(workload, dig(workload, self.cluster_path(workload)))
        label_values = {role: value for value, role in labels.roles.items()}
        found = []
        for groups, name, place in self._places(workload):
            document = group = dig(workload, place)
            if is_bare := groups.template != ("template",):
                document, place = {"template": dig(group, groups.template)}, place + groups.template
            own = {labels.role: label_values[groups.role], labels.workload: name_of(workload)}
            if name is not None:
                own[labels.group] = name
            count = self._count(workload, groups, name or "", group)
            values = document, place, self._written_labels(workload, document) | own, shared, is_owned, count, is_bare
            found.append(self.pod_set_class(self.family, groups.role, name or "", *values))
        return found

    def every_pod_set(self, workload: Object) -> list[PodSet]:
        """Return the groups, and then the pod that starts the job if the workload has one."""
        return self.templates(workload)

    def unpatched(self, workload: Object) -> list[PodSet]:
        """Return the further pod sets that raypolicy leaves as they are, and only holds to the bounds."""
        return []

    def _places(self, workload: Object) -> Iterator[tuple[Groups, str | None, Path]]:
        start = self.cluster_path(workload) if self._cluster else ()
        return ((groups, *found) for groups in self._groups for found in groups.places_in(workload, start))

    def _written_labels(self, workload: Object, group: Json) -> dict[str, str]:
        """Return the labels of a group's pods, other than those that the family declares."""
        return as_texts(labels_of(map_at(group, "template")))

    def _count(self, workload: Object, groups: Groups, name: str, group: Json) -> Count:
        now = product_at(group, groups.factors)
        return Count(now, max([now, *(count_at(workload, *path) or 0 for path in groups.grows_to.get(name, ()))]))

    def faults_around_templates(self, workload: Object) -> list[shape.Fault]:
        """List each wrong type and negative count in a workload that `faults_in` finds in none of its groups."""
        faults = [fault for expected in self._shapes for fault in shape.faults(workload, expected)]
        for groups, _, place in self._places(workload):
            faults += shape.faults(map_at(workload, *place), groups.counts_shape, place)
        return list(dict.fromkeys(faults))

    def is_owned(self, workload: Object) -> bool:
        """Whether another workload of the family, or an AppWrapper, made a workload."""
        owners = list_at(workload, "metadata", "ownerReferences")
        return any(self.family.is_workload(owner) or is_wrapper(owner) for owner in owners)

    def is_part(self, workload: Object) -> bool:
        """Whether a workload is only a part of its owner, whose queue and totals cover the part."""
        owners = list_at(workload, "metadata", "ownerReferences")
        return any(map(is_wrapper, owners)) or (self.is_made_by_operator and self.is_owned(workload))

    def needs(self, workload: Object) -> Sequence[Need]:
        return ()

    @property
    def has_queues(self) -> bool:
        return self.suspend is not None

    def with_queue_on_pods(self, workload: Object) -> Object:
        """Return a queued workload with what Kueue's webhook would have copied to its templates."""
        return workload

    def left_to_kueue(self, workload: Object) -> list[Json]:
        """Return what Kueue has a place of its own for, and what shapes the pods without being read as a template."""
        return []

    def with_dropped_changes(self, workload: Object, stored: Object) -> Object:
        """Return an update with the stored changes that it lacks, where those could not be made again as they were."""
        return workload

    def after_admission(self, workload: Object) -> Object:
        """Return a workload with any of raypolicy's changes that Kueue's additions have displaced."""
        return workload

    def pod_selector(self, workload: Object) -> Term:
        """Return the selector of a workload's pods. It is empty if nothing is known of their labels."""
        key = self.family.labels.workload
        return term_of_labels({key: name_of(workload)} if key else {})

    def suspension(self, workload: Object) -> tuple[bool, ...]:
        """Return the value of each flag that suspends a workload."""
        return (bool(self._suspend_path and dig(workload, self._suspend_path)),)

    def is_finished(self, workload: Object) -> bool:
        return not true_conditions(workload).keys().isdisjoint(self._status.get("finished", ()))

    def progress(self, workload: Object) -> Progress | OwnerProgress:
        completed = 0
        if counted := self._status.get("completed"):
            for group in map_at(workload, *steps_of(counted["each"])).values():
                completed += count_in(as_text(dig(group, steps_of(counted["count"]))))
        return Progress(self._status.get("running") in true_conditions(workload), completed=completed)

    def about_running_pods(self, workload: Object, gpus: int) -> list[str]:
        """Warn that a live workload's pods may differ from its templates, which give `gpus` thousandths in all."""
        return []

    def effect_of_edit(self, workload: Object) -> str:
        """Return the end of a sentence that says what an edit of a template does to the running pods."""
        return "will not reach the pods that run now."

    def survives_requeue(self, workload: Object) -> bool:
        """Whether a workload goes on if Kueue resumes the workload while the old pods are still terminating."""
        if isinstance(self._fails_on_requeue, bool):
            return not self._fails_on_requeue
        return not any(
            text_at(workload, *place, *steps_of(path)) in values
            for _, _, place in self._places(workload)
            for path, values in self._fails_on_requeue.items()
        )


def is_wrapper(document: Json) -> bool:
    """Whether an object, or an owner reference, is an AppWrapper."""
    return group_and_kind(document) == (WRAPPERS.group, WRAPPERS.kind)


def wrapped_places(document: Object) -> list[Path]:
    """Return the place of each object inside an AppWrapper. Any other object has none."""
    components = list_at(document, "spec", "components") if is_wrapper(document) else ()
    return [("spec", "components", index, "template") for index in range(len(components))]


def as_texts(labels: Object) -> dict[str, str]:
    """Return labels with each value as text, as an author may have left out the quotes."""
    return {key: value if isinstance(value, str) else as_text(value) for key, value in labels.items()}


def product_at(start: Json, paths: list[Path]) -> int:
    """Multiply the counts at some paths. One that is absent is 1."""
    factors = (count_at(start, *path) for path in paths)
    return math.prod(factor for factor in factors if factor is not None)


def _field_at(path: str, family: Family) -> Field:
    field = field_named(path if family.is_general else path.removeprefix("spec."))
    assert field, f"{path} is not among the fields of a family"
    return field


def nested(shapes: dict[Path, shape.Shape]) -> shape.Shape:
    """Join the shapes of some places into one, in which each step on the way is a map."""
    joined: Object = {}
    for (*above, last), expected in shapes.items():
        inner = joined
        for step in above:
            inner = inner.setdefault(str(step), {})
        inner[str(last)] = expected
    return joined
