"""Kueue's Workloads and flavors in a live cluster."""

from functools import cached_property

from webhook import kueue
from webhook.diagnosis.reader import Reader
from webhook.kube.objects import Object, list_at, map_at, text_at


class Queues:
    """Reads each list once, and only when it is needed. With no Kueue, all are empty."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    @cached_property
    def flavors(self) -> dict[str, dict[str, str]] | None:
        """Each flavor's node labels. None if they may not be read."""
        found = self._reader.everywhere("resourceflavors", f"{self._root}/resourceflavors") if self._root else []
        return None if found is None else {_name(flavor): map_at(flavor, "spec", "nodeLabels") for flavor in found}

    def reason_to_wait(self, resource: Object) -> str | None:
        """What Kueue says of a resource that it has not admitted."""
        workload = self._by_owner.get(text_at(resource, "metadata", "uid"))
        unmet = (
            condition for condition in list_at(workload, "status", "conditions") if condition.get("status") == "False"
        )
        return next(
            (
                text_at(condition, "message")
                for condition in unmet
                if condition.get("type") in ("QuotaReserved", "Admitted")
            ),
            None,
        )

    def flavors_of(self, pod: Object) -> list[str]:
        """The flavors that a pod is charged to, as far as that can be read."""
        key = text_at(pod, "metadata", "namespace"), text_at(pod, "metadata", "annotations", kueue.WORKLOAD)
        pod_set = text_at(pod, "metadata", "labels", kueue.POD_SET_LABEL)
        assignments = list_at(self._by_name.get(key), "status", "admission", "podSetAssignments")
        return sorted(
            {
                name
                for assignment in assignments
                if assignment["name"] == pod_set
                for name in map_at(assignment, "flavors").values()
            }
        )

    @cached_property
    def _root(self) -> str | None:
        return self._reader.root_of(kueue.API_GROUP)

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Object]:
        found = self._root and self._reader.namespaced(self._root, "workloads")
        return {(text_at(workload, "metadata", "namespace"), _name(workload)): workload for workload in found or ()}

    @cached_property
    def _by_owner(self) -> dict[str, Object]:
        oldest_first = sorted(
            self._by_name.values(), key=lambda workload: text_at(workload, "metadata", "creationTimestamp")
        )
        return {text_at(workload, "metadata", "ownerReferences", 0, "uid"): workload for workload in oldest_first}


def _name(document: Object) -> str:
    return text_at(document, "metadata", "name")
