"""What a live cluster has of workloads, pods and nodes, and which of them belong together."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from webhook import families
from webhook.cluster.api import LIVE_PODS
from webhook.diagnosis.reader import Reader
from webhook.engine import concern
from webhook.kinds import PLAIN_POD, Family, Resource, group_and_kind
from webhook.kinds.workload_kind import OwnerProgress, Progress
from webhook.kube.nodes import Nodes
from webhook.kube.objects import Object, key_of, labels_of, list_at, uid_of
from webhook.kube.selectors import unmet


class Listing:
    """The workloads and pods of some families, and the nodes, with each list read once and only when needed."""

    def __init__(self, reader: Reader, table: families.Table, chosen: Iterable[Family] | None) -> None:
        """With no `chosen` families, look at all that are installed."""
        self._reader, self.table = reader, table
        self._families = installed_families(reader, table) if chosen is None else list(chosen)

    @cached_property
    def resources(self) -> list[Object]:
        """The resources of every kind that the webhook is sent, less the general ones that are not its business."""
        listed = ((family, one) for family, lists in self._lists.items() for found in lists for one in found or ())
        return [resource for family, resource in listed if self._is_ours(resource, family)]

    def _is_ours(self, document: Object, family: Family) -> bool:
        if not family.is_general:
            return True
        return not concern.is_part(document, self.table) and concern.is_of_concern(document, family, self.table)

    @property
    def plain_pods(self) -> list[Object]:
        """The pods that are workloads by themselves."""
        if PLAIN_POD not in self._families:
            return []
        general = (pod for pod in self.pods or () if not self.table.has_role_label(labels_of(pod)))
        return [pod for pod in general if self._is_ours(pod, PLAIN_POD)]

    def keep_listable_families(self) -> list[Family]:
        """Leave out each family of which the caller may list no kind, and return the rest, or all if none is left.

        A team often has rights for its own framework only, and the lack of the others is no news to that team.
        """
        closed = [family for family, lists in self._lists.items() if all(found is None for found in lists)]
        if len(closed) == len(self._lists):
            return self._families
        for family in closed:
            self._families.remove(family)
            for resource in family.resources.values():
                self._reader.unread.pop(resource.plural, None)
        return self._families

    @cached_property
    def pods(self) -> list[Object] | None:
        """The pods that have not ended, or None if the caller may not read pods."""
        if self._staying_pods is None:
            return None
        of_workloads = {key_of(pod) for pods in self._general_pods.values() for pod in pods}
        return [pod for pod in self._staying_pods if key_of(pod) in of_workloads or self._is_of_a_family(pod)]

    def _is_of_a_family(self, pod: Object) -> bool:
        pod_set = self.table.pod_set_of(pod)
        return pod_set is not None and pod_set.family in self._families and self._is_ours(pod, pod_set.family)

    @cached_property
    def _staying_pods(self) -> list[Object] | None:
        return self.every_pod and [pod for pod in self.every_pod if "deletionTimestamp" not in pod["metadata"]]

    @cached_property
    def every_pod(self) -> list[Object] | None:
        """The pods of a general kind have no label in common, so for one of those every pod is read."""
        labels = [family.labels for family in self._families]
        selectors = [""]
        if all(keys.role for keys in labels):
            selectors = [f"{keys.role} in ({','.join(keys.roles)})" for keys in labels]
        pods: dict[tuple[str, str], Object] = {}
        for selector in selectors:
            found = self._reader.namespaced("/api/v1", "pods", labelSelector=selector, fieldSelector=LIVE_PODS)
            if found is None:
                return None
            pods |= {key_of(pod): pod | {"kind": "Pod"} for pod in found}
        return list(pods.values())

    @cached_property
    def _general_pods(self) -> dict[str, list[Object]]:
        """By the uid of a general workload, its pods. They are found by their labels, as others stand between."""
        by_label = defaultdict(list)
        for pod in self._staying_pods or ():
            for label in (None, *labels_of(pod).items()):
                by_label[key_of(pod)[0], label].append(pod)
        found = {}
        for resource, kind in ((one, self.table.kind_of(one)) for one in self.resources):
            if kind.family.is_general and (term := kind.pod_selector(resource)):
                label = next(
                    ((one.key, *one.values) for one in term if one.operator == "In" and len(one.values) == 1), None
                )
                found[uid_of(resource)] = [
                    pod for pod in by_label[key_of(resource)[0], label] if not unmet(term, labels_of(pod))
                ]
        return found

    @cached_property
    def node_list(self) -> list[Object] | None:
        return self._reader.nodes()

    @cached_property
    def nodes(self) -> Nodes | None:
        return None if self.node_list is None else Nodes(self.node_list)

    @property
    def workloads(self) -> list[Object]:
        """The resources that no other resource made."""
        return [resource for resource in self.resources if self.workload_of(resource) is resource]

    def workload_of(self, resource: Object) -> Object:
        """Return the resource at the top of a resource's chain of owners."""
        # Anyone can write owner references, even in a circle. No real chain is longer than this.
        for _ in self.table.default.resources:
            owners = (
                self._by_uid.get(reference.get("uid")) for reference in list_at(resource, "metadata", "ownerReferences")
            )
            if (owner := next(filter(None, owners), None)) is None:
                break
            resource = owner
        return resource

    def pods_of(self, cluster: Object) -> list[Object]:
        return self._pods_by_owner[uid_of(cluster)]

    def clusters_of(self, resource: Object) -> list[Object]:
        """List the resources from whose templates the operator makes a workload's pods now."""
        if isinstance(self.table.kind_of(resource).progress(resource), Progress):
            return [resource]
        return [cluster for owned in self.made_by(resource) for cluster in self.clusters_of(owned)]

    def jobs_of(self, workload: Object) -> list[Object]:
        """List what a queue would admit of a workload: the jobs that a schedule has made, or else the workload."""
        progress = self.table.kind_of(workload).progress(workload)
        return self.made_by(workload) if isinstance(progress, OwnerProgress) and progress.is_periodic else [workload]

    def made_by(self, resource: Object) -> list[Object]:
        """List what a resource owns. A kind owns only earlier kinds, which keeps out a forged circle of owners."""
        kinds = list(self.table.kinds)
        earlier = kinds[: kinds.index(group_and_kind(resource))]
        return [owned for owned in self._by_owner[uid_of(resource)] if group_and_kind(owned) in earlier]

    @cached_property
    def _lists(self) -> dict[Family, list[list[Object] | None]]:
        """For each family that has workloads, the list of each kind, or None for a list that is forbidden."""
        served = (family for family in self._families if family.admits_workloads)
        return {family: list(map(self._list, family.resources.values())) for family in served}

    def _list(self, resource: Resource) -> list[Object] | None:
        """The items of a list of one of Kubernetes' own kinds do not say what they are."""
        found = self._reader.namespaced(f"/apis/{resource.api_version}", resource.plural)
        return found and [{"apiVersion": resource.api_version, "kind": resource.kind} | one for one in found]

    @cached_property
    def _by_uid(self) -> dict[str, Object]:
        return {uid_of(resource): resource for resource in self.resources}

    @cached_property
    def _by_owner(self) -> dict[str, list[Object]]:
        return _by_owner(resource for resource in self.resources if "deletionTimestamp" not in resource["metadata"])

    @cached_property
    def _pods_by_owner(self) -> dict[str, list[Object]]:
        found = _by_owner(self.pods or ())
        found.update(self._general_pods)
        return found


def _by_owner(objects: Iterable[Object]) -> dict[str, list[Object]]:
    found = defaultdict(list)
    for owned in objects:
        for reference in list_at(owned, "metadata", "ownerReferences"):
            found[reference["uid"]].append(owned)
    return found


def installed_families(reader: Reader, table: families.Table) -> list[Family]:
    """List the default family, and each other one with workloads to show whose API is installed.

    A list of an absent kind is forbidden before it is found absent, which would be reported as missing rights.
    """
    others = [family for family in table.families.values() if family.admits_workloads and family is not table.default]
    groups = set(filter(reader.root_of, {group for family in others for group, _ in family.resources}))
    installed = (family for family in others if any(group in groups for group, _ in family.resources))
    return [table.default, *installed, PLAIN_POD]
