"""One pod or one group of a workload, as its family labels it, and what makes one fit to be read."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from webhook.kinds import Family
from webhook.kinds.told import Told
from webhook.kube import shape
from webhook.kube.draft import Change, Draft
from webhook.kube.editor import Editor
from webhook.kube.fields import PREFERRED, REQUIRED, Field, FieldKind
from webhook.kube.named_items import last_named
from webhook.kube.objects import Json, Object, Path, dig, list_at, map_at
from webhook.kube.shape import Fault

HEAD = "head"
WORKER = "worker"
# No pod has this role. The settings under it are for the resource itself.
WORKLOAD = "workload"

# The most entries in each list of a pod. The limits are far above real use, and keep one review short.
_IN_SPEC = {"tolerations": 2000, "nodeSelector": 200, "volumes": 1000, "imagePullSecrets": 1000, "resourceClaims": 32}
_IN_CONTAINER = {"env": 5000, "volumeMounts": 1000}
_TERMS, _IN_TERM, _VALUES = 1000, 100, 1000


class Count(NamedTuple):
    """How many pods a pod set has."""

    now: int = 1
    # What it can come to have, or None if nothing limits the group.
    most: int | None = 1
    # The pods that make one replica, as a TPU slice spans hosts.
    hosts: int = 1


_ONE_POD = Count()


@dataclass(slots=True)
class PodSet:
    """One pod, or one group of a workload with its template. Kueue uses the same word for the group.

    This class serves a framework that follows its pod, under an operator that adds only what its family declares.
    Another family has a subclass. A pod set is never changed. It is not frozen only because that would cost time.
    """

    family: Family
    role: str
    group: str
    # The pod, or the group spec around a template, and where that is in its workload.
    document: Json
    path: Path
    # For a template, the labels that its pods will have.
    labels: dict[str, str]
    # What the workload says outside its groups that bears on the groups. Only the family's code reads the value.
    shared: Any = None
    # Whether another workload of the family made the workload.
    is_owned: bool = False
    pods: Count = _ONE_POD
    # Whether `path` leads to the template itself, and `document` is a group that was made up around it.
    is_bare: bool = False
    # Whether the template is the operator's own, which the author never wrote.
    is_generated: bool = False

    # Whether the pods run the framework. One that only starts a job gets no accelerator and no /dev/shm.
    is_node: ClassVar = True
    # Whether the framework may have sizes of its own, which `told` reads.
    fixes_sizes: ClassVar = False
    # Whether its workload has no place for some of a pod's fields. `operator_owns` names those.
    lacks_fields: ClassVar = False
    # The roles whose framework takes its size from the container's limits, and the whole node where there are none.
    sized_by_limits: ClassVar[tuple[str, ...]] = ()
    # The value of `shared` for a pod.
    shared_by_pods: ClassVar[Any] = None
    # The shape of a group, whose keys are those that raypolicy may write.
    group_shape: ClassVar[dict[str, shape.Shape]] = {"template": shape.POD}
    # The field of a group whose labels beat the template's.
    group_labels: ClassVar[FieldKind | None] = None

    @property
    def key(self) -> tuple[str, str]:
        """The role and the group, which identify the pod set in another version of its workload."""
        return self.role, self.group

    @property
    def title(self) -> str:
        return title_of(self.role, self.group)

    @property
    def is_template(self) -> bool:
        """Whether the pod set is a group of a workload, and not a pod."""
        return bool(self.path)

    @property
    def pod(self) -> Object:
        """The pod, or the group's template."""
        return map_at(self.document, "template") if self.path else self.document

    @property
    def main(self) -> Object:
        """The container that the settings are for."""
        container: Object = self.pod["spec"]["containers"][self.main_index()]
        return container

    @property
    def is_for_cpus(self) -> bool:
        """Whether it gets an accelerator only by its own name, or by an override."""
        return self.group in self.family.cpu_groups

    @property
    def is_defaulted(self) -> bool:
        """Whether the API server has filled in its defaults, as it does in the templates of Kubernetes' own kinds."""
        return not self.is_template or self.family.is_built_in

    def outnumbers(self, other: "PodSet") -> bool:
        """Whether the group can come to have more pods than another."""
        return other.pods.most is not None and (self.pods.most is None or self.pods.most > other.pods.most)

    def main_index(self) -> int:
        name = self.family.container
        return (last_named(self.pod["spec"]["containers"], name) or 0) if name else 0

    def with_pod(self, pod: Object) -> Self:
        """Return a copy with another pod or template."""
        return self.with_document(self.document | {"template": pod} if self.path else pod)

    def with_document(self, document: Json) -> Self:
        return replace(self, document=document)

    def path_to(self, inner: Path) -> Path:
        """Return where a part of `document` is in the workload."""
        return self.path + (inner[1:] if self.is_bare else inner)

    def store(self, editor: Editor) -> None:
        """Write a group back into its workload."""
        editor.set(self.path, self.pod if self.is_bare else self.document)

    def why_empty(self) -> str:
        return f"it has no containers. Add the {self.family.main_title} container."

    # What the framework has been told.

    @staticmethod
    def shared_in(workload: Object, cluster: Json) -> Any:
        """Return the value of `shared` for a workload's groups. `cluster` is the spec that holds those."""
        return None

    def told(self, resource: str, limits: Object) -> Iterable[Told]:
        """Return the framework's own settings for `cpu`, `memory` or `accelerators` that raypolicy cannot change.

        `limits` are those that the main container is about to have.
        """
        return ()

    def declares_type(self, name: str) -> bool:
        """Whether the framework is told that the pods have an accelerator type, whatever their hardware."""
        return False

    def render_inputs(self, changes: Collection[Change] | None) -> Json:
        """Return the values outside a template whose edit outdates `changes`, which is None if there is no record."""
        return None

    def beside_template(self, group: Json) -> Json:
        """Return the values of a version of the group, outside the template, that shape the group's pods."""
        return None

    def without_our_entries(self, change: Change, value: Json) -> Json:
        """Return the value of a field that raypolicy shares with the author, less the entries that `change` added."""
        return value

    # What the operator adds. Bounds let its containers and its account pass.

    @property
    def is_edited_later(self) -> bool:
        """Whether the operator's webhook edits a pod after raypolicy's first call, so that each call starts afresh."""
        return False

    def operator_owns(self, field: Field) -> Told | None:
        """Return why the operator would reject a workload that has a field of a container, if it would."""
        return None

    def operator_wrote_container(self, container: Object) -> bool:
        return not self.is_template and container.get("name") in self.family.operator.containers

    def operator_wrote_account(self, account: str) -> bool:
        return False

    def operator_would_write(self, template: Object) -> bool:
        """Whether a template equals the one that the operator generates for this pod set if the author gives none."""
        return False

    def operator_adds_shm(self) -> bool:
        """Whether the pods of a template that mounts nothing at /dev/shm get a volume the size of their memory."""
        return False

    def added_containers(self) -> Mapping[str, Path]:
        """Return, by name, where a group has the settings of each container that the operator may add to its pods."""
        return {}

    def sized_containers(self) -> list[Object]:
        """Return the containers that the operator will add to a group's pods, if someone has given them a size."""
        return []

    def bound_account(self, stored: Object | None = None) -> str | None:
        """Return the service account that a pod, or a group of a `stored` workload, must keep to keep its rights."""
        return None


class PodSetDraft(Draft):
    """A draft of a pod set, whose container fields are those of the main container."""

    def __init__(self, pod_set: PodSet, changes: Iterable[Change] = ()) -> None:
        self.pod_set, self.is_template = pod_set, pod_set.is_template
        pod_path = ("template",) if self.is_template else ()
        super().__init__(pod_set.document, pod_path, pod_set.main_index(), changes)

    def _place_of(self, name: str) -> Path | None:
        return super()._place_of(name) or self.pod_set.added_containers().get(name)


def title_of(role: str, group: str) -> str:
    """Return a pod set's name in messages, such as `head` or `group gpu`."""
    return HEAD if role == HEAD else f"group {group}" if group else role


def faults_in(pod_set: PodSet) -> list[Fault]:
    """List what keeps a pod set from being opened as a draft: a wrong shape, or more entries than the limits allow."""
    is_template = pod_set.is_template
    if faults := shape.faults(pod_set.document, pod_set.group_shape if is_template else shape.POD):
        return faults
    spec = map_at(pod_set.pod, "spec")
    if not spec.get("containers"):
        return [Fault((), pod_set.why_empty())]
    for place, items, most in _too_long(spec)[:10]:
        cause = f"it has {len(items):,} entries, and raypolicy takes {most:,}. Use fewer."
        faults.append(Fault(("template", "spec", *place) if is_template else ("spec", *place), cause))
    return faults


def _too_long(spec: Object) -> list[tuple[Path, Json, int]]:
    """Return the place, the entries and the limit of each list or map in a well-formed spec that is above its limit."""
    found: list[tuple[Path, Json, int]] = []
    for key, most in _IN_SPEC.items():
        if key in spec and len(spec[key] or ()) > most:
            found.append(((key,), spec[key], most))
    for index, container in enumerate(spec["containers"]):
        for key, most in _IN_CONTAINER.items():
            if key in container and len(container[key] or ()) > most:
                found.append((("containers", index, key), container[key], most))
    if "affinity" in spec:
        found += [(place, items, most) for place, items, most in _in_affinity(spec) if len(items or ()) > most]
    return found


def _in_affinity(spec: Object) -> Iterator[tuple[Path, Json, int]]:
    for place, inner in ((REQUIRED.kind.path, ()), (PREFERRED.kind.path, ("preference",))):
        terms = list_at(spec, *place)
        yield place, terms, _TERMS
        for index, term in enumerate(terms[:_TERMS]):
            expressions = list_at(term, *inner, "matchExpressions")
            yield (*place, index), expressions, _IN_TERM
            yield from (
                ((*place, index), dig(expression, ("values",)), _VALUES) for expression in expressions[:_IN_TERM]
            )
