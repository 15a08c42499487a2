"""Kueue's Workloads and flavors in a live cluster, and the pods that contradict the flavor they are charged to."""

from collections.abc import Iterable
from functools import cached_property

from webhook.diagnosis.reader import Reader
from webhook.kinds.pod_sets import HEAD, PodSet
from webhook.kube.objects import Object, key_of, labels_of, list_at, map_at, name_of, text_at, uid_of
from webhook.record import kueue
from webhook.text import listed


class Queues:
    """Kueue's objects, with each list read once and only when needed. Without Kueue, the lists are empty."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    @cached_property
    def flavors(self) -> dict[str, dict[str, str]] | None:
        """Each flavor's node labels, or None if the caller may not read flavors."""
        found = self._reader.everywhere("resourceflavors", f"{self._root}/resourceflavors") if self._root else []
        return None if found is None else {name_of(flavor): map_at(flavor, "spec", "nodeLabels") for flavor in found}

    def reason_to_wait(self, resource: Object) -> str | None:
        for condition in list_at(self._by_owner.get(uid_of(resource)), "status", "conditions"):
            if condition.get("status") == "False" and condition.get("type") in ("QuotaReserved", "Admitted"):
                return text_at(condition, "message")
        return None

    def flavors_of(self, pod: Object) -> list[str]:
        """Name the flavors that a pod is charged to, as far as the caller may read."""
        key = text_at(pod, "metadata", "namespace"), text_at(pod, "metadata", "annotations", kueue.WORKLOAD)
        pod_set = text_at(pod, "metadata", "labels", kueue.POD_SET_LABEL)
        assignments = list_at(self._by_name.get(key), "status", "admission", "podSetAssignments")
        flavors = (map_at(assignment, "flavors") for assignment in assignments if assignment["name"] == pod_set)
        return sorted({name for by_resource in flavors for name in by_resource.values()})

    def conflicts(self, workload: Object, pods: Iterable[PodSet]) -> list[str]:
        """Word each way in which a workload's pods contradict the flavors that Kueue has assigned.

        A caller who may not read flavors or nodes is told what the pod shows.
        """
        if not kueue.has_queue(workload):
            return []
        assignments = list_at(self._by_owner.get(uid_of(workload)), "status", "admission", "podSetAssignments")
        assigned = {one["name"]: sorted(set(map_at(one, "flavors").values())) for one in assignments}
        found = []
        for pod_set in pods:
            name = HEAD if pod_set.role == HEAD else pod_set.group.lower()
            for flavor in assigned.get(name, ()):
                if conflict := self._conflict(pod_set.pod, flavor):
                    fix = "Create the workload again, so that Kueue admits it anew."
                    found.append(f"{pod_set.title}: Kueue charges it to flavor {flavor}, but {conflict}. {fix}")
        return list(dict.fromkeys(found))

    def _conflict(self, pod: Object, flavor: str) -> str | None:
        if self.flavors is None:
            is_marked = kueue.POD_SET_LABEL in labels_of(pod)
            return None if is_marked else "a pod lacks what Kueue added to its template, and may run on other nodes"
        selector, node = map_at(pod, "spec", "nodeSelector"), text_at(pod, "spec", "nodeName")
        unselected = {key: value for key, value in self.flavors.get(flavor, {}).items() if selector.get(key) != value}
        if not unselected:
            return None
        labels = self._node_labels.get(node, {})
        if other := [f"{key}={labels[key]}" for key, value in unselected.items() if labels.get(key, value) != value]:
            return f"a pod's node {node} has {listed(other)}"
        return f"a pod does not select {listed(f'{key}={value}' for key, value in unselected.items())}"

    @cached_property
    def _node_labels(self) -> dict[str, Object]:
        return {name_of(node): labels_of(node) for node in self._reader.nodes() or ()}

    @cached_property
    def _root(self) -> str | None:
        return self._reader.root_of(kueue.API_GROUP)

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Object]:
        found = self._root and self._reader.namespaced(self._root, "workloads")
        return {key_of(workload): workload for workload in found or ()}

    @cached_property
    def _by_owner(self) -> dict[str, Object]:
        oldest_first = sorted(
            self._by_name.values(), key=lambda workload: text_at(workload, "metadata", "creationTimestamp")
        )
        return {text_at(workload, "metadata", "ownerReferences", 0, "uid"): workload for workload in oldest_first}
