"""The one table of the families' code, and the lookup of an object's kind and pod sets. `kinds` has the data."""

from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from webhook import kinds
from webhook.families.dask import DaskKind, DaskPodSet
from webhook.families.general.kind import GeneralKind
from webhook.families.general.pod_set import MAIN, GeneralPod, GeneralPodSet
from webhook.families.general.trainjob import TrainJobKind, TrainJobPod, TrainJobPodSet
from webhook.families.ray.pod import RayPod
from webhook.families.ray.pod_set import RayPodSet
from webhook.families.ray.resources import RayKind, RayWorkload
from webhook.families.ray.submitter import Submitter
from webhook.families.spark import SparkPodSet
from webhook.families.torch import TorchPodSet
from webhook.kinds import PLAIN_POD, Declarations, Family, group_and_kind
from webhook.kinds.pod_sets import HEAD, WORKER, PodSet
from webhook.kinds.workload_kind import WorkloadKind, as_texts, wrapped_places
from webhook.kube.objects import Json, Object, Path, dig, labels_of, list_at, text_at
from webhook.kube.store import NO_STORE, Store
from webhook.mutations.pod import Pod
from webhook.mutations.workload import WorkloadUnderEdit
from webhook.policy.policy_set import PolicySet
from webhook.record.format import GROUP, KIND, NAME


class Code(NamedTuple):
    """The classes that read and edit a family's objects. A family that the data describes in full has the defaults."""

    pod_set: type[PodSet] = PodSet
    kind: type[WorkloadKind] = WorkloadKind
    pod: type[Pod] = Pod
    workload: type[WorkloadUnderEdit] = WorkloadUnderEdit
    # Renders the pod that only starts a workload's job, and so is no node.
    starter: type[Submitter] | None = None


_CODE = {
    "ray": Code(RayPodSet, RayKind, RayPod, RayWorkload, Submitter),
    "pytorch": Code(TorchPodSet),
    "dask": Code(DaskPodSet, DaskKind),
    "spark": Code(SparkPodSet),
    "trainjob": Code(TrainJobPodSet, TrainJobKind, TrainJobPod),
}
_NO_CODE, _GENERAL = Code(), Code(GeneralPodSet, GeneralKind, GeneralPod)


def code_of(family: Family) -> Code:
    return _CODE.get(family.name) or (_GENERAL if family.is_general else _NO_CODE)


class Table:
    """The declared kinds, each joined to its family's code."""

    def __init__(self, declarations: Declarations) -> None:
        self.families, self.default = declarations.families, declarations.default
        # By API group and kind.
        self.kinds: dict[tuple[str, str], WorkloadKind] = {}
        for key, spec in declarations.kinds.items():
            family = self.families[spec["family"]]
            self.kinds[key] = code_of(family).kind(spec, family, code_of(family).pod_set)
        labelled = (family for family in self.families.values() if not family.is_general)
        self._pod_readers = [(one, one.labels, code_of(one).pod_set) for one in labelled]
        self._general = {family.title: family for family in self.families.values() if family.is_general}
        self._store, self._namespace = NO_STORE, ""

    def reading(self, store: Store, namespace: str) -> "Table":
        """Return a table whose kinds can read the objects that the workloads in a namespace refer to."""
        if store is NO_STORE:
            return self
        bound = copy(self)
        bound._store, bound._namespace = store, namespace
        return bound

    def find(self, document: Json) -> WorkloadKind | None:
        """Return the kind of a workload, in any API version, or None for any other object."""
        kind = self.kinds.get(group_and_kind(document))
        return kind and kind.reading(self._store, self._namespace)

    def kind_of(self, workload: Object) -> WorkloadKind:
        """Return the kind of an object that is known to be a workload."""
        return self.kinds[group_and_kind(workload)].reading(self._store, self._namespace)

    def with_plural(self, group: str, plural: str) -> WorkloadKind | None:
        named = (kind for kind in self.kinds.values() if (kind.resource.group, kind.resource.plural) == (group, plural))
        return next(named, None)

    def pod_set_of(self, document: Object) -> PodSet | None:
        """Return a pod with its family, role and group, or None for any other object."""
        if document.get("kind") != "Pod":
            return None
        labels = labels_of(document)
        for family, keys, pod_set_class in self._pod_readers:
            if keys.role in labels and (role := keys.roles.get(text_at(labels, keys.role))):
                labels, shared = as_texts(labels), pod_set_class.shared_by_pods
                return pod_set_class(family, role, labels.get(keys.group, ""), document, (), labels, shared)
        return GeneralPodSet(PLAIN_POD, WORKER, MAIN, document, (), as_texts(labels), GeneralPodSet.shared_by_pods)

    def pod_set_as_made(self, pod: Object) -> PodSet:
        """Read a pod that exists, and so may be of the general kind and the group that its template noted."""
        pod_set = self.pod_set_of(pod | {"kind": "Pod"})
        assert pod_set
        noted = self._general.get(text_at(pod, "metadata", "annotations", KIND))
        if not (noted and pod_set.family.is_general and list_at(pod, "metadata", "ownerReferences")):
            return pod_set
        group = text_at(pod, "metadata", "annotations", GROUP) or MAIN
        return replace(pod_set, family=noted, role=HEAD if group == HEAD else WORKER, group=group)

    def has_role_label(self, labels: Object) -> bool:
        """Whether the pods with some labels are sent as a framework's, whatever makes them."""
        return any(text_at(labels, keys.role) in keys.roles for _, keys, _ in self._pod_readers)

    def wrapped_in(self, document: Object) -> list[tuple[Path, Object]]:
        """Return each workload inside an AppWrapper, with the workload's place. Any other object has none."""
        held = ((place, dig(document, place)) for place in wrapped_places(document))
        return [(place, inner) for place, inner in held if (kind := self.find(inner)) and kind.family.admits_workloads]

    def pod_sets_in(self, document: Object) -> list[PodSet]:
        """Return the groups of a workload that run the framework, or a pod as the only pod set."""
        if pod_set := self.pod_set_of(document):
            return [pod_set]
        if kind := self.find(document):
            return kind.templates(document)
        wrapped = ((place, group) for place, inner in self.wrapped_in(document) for group in self.pod_sets_in(inner))
        return [replace(group, path=place + group.path) for place, group in wrapped]

    def every_pod_set(self, document: Object) -> list[PodSet]:
        """Return the pod sets in an object, and also the pod that starts a job."""
        kind = self.find(document)
        return kind.every_pod_set(document) if kind else self.pod_sets_in(document)

    def match_kind(self, family: Family, document: Object, noted: str) -> str:
        """Return the kind by which policies match an object. `noted` is the kind that a pod's template noted."""
        if len(family.match_kinds) == 1:
            return family.match_kinds[0]
        references = list_at(document, "metadata", "ownerReferences")
        owners = [text_at(owner, "kind") for owner in references if family.is_workload(owner)]
        if document["kind"] == "Pod":
            return noted if owners else "Pod"
        return owners[0] if owners and self.kind_of(document).is_part(document) else text_at(document, "kind")

    def match_name(self, document: Object, *, believes_owner: bool) -> str:
        """Return the name by which policies match an object. A workload's parts go by the workload's."""
        owners = [owner for owner in list_at(document, "metadata", "ownerReferences") if self.find(owner)]
        if believes_owner and owners and self.kind_of(owners[0]).family.admits_workloads:
            noted = text_at(document, "metadata", "annotations", NAME) if document["kind"] == "Pod" else ""
            return noted or text_at(owners[0], "name")
        # The API server makes the name up later. A pattern can match what is known of it, and a whole name cannot.
        return text_at(document, "metadata", "name") or text_at(document, "metadata", "generateName") + "*"


# The table for a `PolicySet.kinds`, and the one for code that has no policies at hand.
table = lru_cache(maxsize=8)(Table)
BUNDLED = table(kinds.BUNDLED)


def table_for(policies: PolicySet, namespace: str = "default") -> Table:
    """Return the table of the kinds in force, for the objects in a namespace."""
    return table(policies.kinds).reading(policies.store, namespace)
