"""Whether each workload in a live cluster runs, waits or is being refused, and why."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from webhook import families, stand_ins
from webhook.diagnosis import pod_faults
from webhook.diagnosis.listing import Listing
from webhook.diagnosis.queues import Queues
from webhook.diagnosis.reader import Reader, Relayed
from webhook.engine import differences, names, render
from webhook.kinds import Family
from webhook.kinds.pod_sets import PodSet, faults_in
from webhook.kinds.workload_kind import Progress
from webhook.kube.objects import Object, dig, key_of, name_of, text_at, uid_of
from webhook.record import kueue

# The worst comes first.
State = Literal["blocked", "failing", "pending", "queued", "running", "finished"]


class WorkloadStatus(NamedTuple):
    """A workload's state, with the reasons for that state."""

    state: State
    reasons: tuple[str, ...] = ()


class Survey(Listing):
    """Judges the listed workloads by their pods, by events, and by what Kueue and the relay say."""

    def __init__(
        self, reader: Reader, table: families.Table, chosen: Iterable[Family] | None = None, *, explains: bool = False
    ) -> None:
        """With `explains`, a status also says why a workload waits, which takes a read of the nodes."""
        super().__init__(reader, table, chosen)
        self.explains = explains
        self._queues = Queues(reader)
        # Rights for the check of flavors alone are not worth a warning.
        self._quiet_queues = Queues(reader.quiet())
        self.relayed = Relayed(reader)

    def status_of(self, resource: Object) -> WorkloadStatus:
        kind = self.table.kind_of(resource)
        if kind.is_finished(resource):
            return WorkloadStatus("finished")
        if stand_ins.is_stand_in(resource):
            return self._stand_in_status(resource)
        if any(kind.suspension(resource)):
            return WorkloadStatus("queued", tuple(self._why_queued(resource)) if self.explains else ())
        if dig(resource, ("spec", "idleSuspend")):
            return WorkloadStatus("queued", ("it was suspended as idle. Set spec.idleSuspend to false to resume it.",))
        if isinstance(progress := kind.progress(resource), Progress):
            return self._cluster_status(resource, progress)
        made = [self.status_of(owned) for owned in self.made_by(resource)]
        if progress.is_periodic:
            unfinished = (status for status in made if status.state != "finished")
            return _worst(unfinished) or WorkloadStatus("queued", ("its next job is not due.",))
        if not kind.templates(resource):
            return WorkloadStatus("running" if progress.is_running else "pending")
        is_waiting = not made or progress.next_name not in ("", *map(name_of, self.made_by(resource)))
        if is_waiting and (refusal := self._refusals.get(uid_of(resource))):
            return WorkloadStatus("blocked", (refusal,))
        if progress.awaited_role and (refusal := self._refused_jobs.get(key_of(resource))):
            return WorkloadStatus("blocked", (f"{progress.awaited_role}: {refusal}",))
        return _worst(made) or WorkloadStatus("pending", ("the operator has not made its cluster yet.",))

    def missing_names(self, resource: Object) -> list[str]:
        """Word each queue, priority class and account that an unfinished workload names and the cluster lacks."""
        kind = self.table.kind_of(resource)
        if kind.is_finished(resource) or stand_ins.is_stand_in(resource):
            return []
        return names.missing_for(resource, kind, key_of(resource)[0], self._reader.store)

    def groups_behind(self, resource: Object) -> list[str]:
        """Name the groups with pods that lack what raypolicy has since written in the group's template."""
        if self.table.kind_of(resource).pod_set_class.lacks_fields:
            return []  # Its pods may lack the record.
        clusters = self.clusters_of(resource)
        pods = (self.table.pod_set_as_made(pod) for cluster in clusters for pod in self.pods_of(cluster))
        templates = {template.key: template for template in self.table.pod_sets_in(resource) if not faults_in(template)}
        behind = (pod for pod in pods if pod.key in templates and differences.predates(pod, templates[pod.key]))
        return list(dict.fromkeys(pod.title for pod in behind))

    def flavor_conflicts(self, resource: Object) -> list[str]:
        """Word each way in which a workload's pods contradict the flavors that Kueue charges them to."""
        pods = [pod for cluster in self.clusters_of(resource) for pod in self.pods_of(cluster)]
        return self._quiet_queues.conflicts(resource, map(self.table.pod_set_as_made, pods)) if pods else []

    def _stand_in_status(self, stand_in: Object) -> WorkloadStatus:
        """Judge by the status that the relay has copied, as the caller may have no rights in the target."""
        if obstacle := self.relayed.obstacle(stand_in):
            return WorkloadStatus("blocked", (obstacle,))
        said = {text_at(stand_in, "status", key).lower() for key in ("jobDeploymentStatus", "state", "serviceStatus")}
        if said & {"running", "ready"}:
            return WorkloadStatus("running")
        target = stand_ins.target_of(stand_in)
        where = (
            f"it is a stand-in. For more: raypolicy status -n {target} {stand_in['kind'].lower()}/{name_of(stand_in)}"
        )
        return WorkloadStatus("queued" if "suspended" in said else "pending", (where,))

    def _cluster_status(self, cluster: Object, progress: Progress) -> WorkloadStatus:
        if progress.refusal:
            return WorkloadStatus("blocked", (progress.refusal,))
        kind = self.table.kind_of(cluster)
        if self.pods is None or not kind.pod_selector(cluster):
            return WorkloadStatus("running" if progress.is_running else "pending")
        pods = self.pods_of(cluster)
        wanted = sum(group.pods.now for group in self.table.pod_sets_in(cluster))
        missing = wanted - progress.completed - len(pods)
        if missing > 0 and progress.refusal is None and (refusal := self._refusals.get(uid_of(cluster))):
            return WorkloadStatus("blocked", (refusal,))
        return self.status_of_pods(pods, missing)

    def status_of_pods(self, pods: list[Object], missing: int = 0) -> WorkloadStatus:
        waiting = [pod for pod in pods if not pod_faults.is_ready(pod)]
        if waiting and all(kueue.is_held_back(pod) for pod in waiting):
            said = next(filter(None, map(self._queues.reason_to_wait, waiting)), None) if self.explains else None
            return WorkloadStatus("queued", (f"Kueue says: {said}" if said else "Kueue has not admitted its pods.",))
        pod_sets = map(self.table.pod_set_as_made, waiting)
        if failures := [reason for pod_set in pod_sets for reason in pod_faults.failures_of(pod_set)]:
            return WorkloadStatus("failing", tuple(dict.fromkeys(failures)))
        reasons = [f"{missing} of its pods have not been made yet."] if missing > 0 else []
        if self.explains:
            reasons += dict.fromkeys(map(self._why_pending, waiting))
        return WorkloadStatus("pending" if waiting or missing > 0 else "running", tuple(reasons))

    def why_unscheduled(self, pod_set: PodSet) -> pod_faults.Reason:
        """Word why a pod has no node: first what a node autoscaler says, if any does."""
        reason = pod_faults.why_unscheduled(render.open_pod(pod_set), self.nodes, self._queues)
        event = self._scale_ups.get(uid_of(pod_set.pod))
        return pod_faults.with_scale_up(reason, event) if event else reason

    def _why_pending(self, pod: Object) -> str:
        pod_set = self.table.pod_set_as_made(pod)
        if text_at(pod, "spec", "nodeName"):
            return f"{pod_set.title}: {pod_faults.why_not_started(pod)}"
        return f"{pod_set.title}: {self.why_unscheduled(pod_set).text}"

    def _why_queued(self, resource: Object) -> Iterable[str]:
        said = self._queues.reason_to_wait(resource)
        if said is None and not kueue.has_queue(resource):
            yield "its author has suspended it."
            return
        yield f"Kueue says: {said}" if said else "Kueue has not admitted it."
        for pod_set in self.table.every_pod_set(resource):
            if not faults_in(pod_set) and (needs := pod_faults.needs_of(render.open_pod(pod_set), self._queues)):
                yield f"{pod_set.title}: each pod needs {'; '.join(needs)}."

    @cached_property
    def _scale_ups(self) -> dict[str, Object]:
        return pod_faults.scale_up_events(self._reader)

    @cached_property
    def _refusals(self) -> dict[str, str]:
        """By the uid of a resource, the operator's latest report that it could not create something for it."""
        present = {self.table.kind_of(resource).family: None for resource in self.resources}
        reasons = dict.fromkeys(reason for family in present for reason in family.operator.refusal_reasons)
        return self._reader.latest_messages(*(f"reason={reason}" for reason in reasons))

    @cached_property
    def _refused_jobs(self) -> dict[tuple[str, str], str]:
        """By namespace and name, the Jobs whose pod could not be created. A workload's Job has its name."""
        events = self._reader.events("involvedObject.kind=Job")
        events.sort(key=lambda event: (text_at(event, "lastTimestamp"), event.get("reason") != "FailedCreate"))
        latest = {(event["metadata"]["namespace"], text_at(event, "involvedObject", "name")): event for event in events}
        return {job: text_at(last, "message") for job, last in latest.items() if last.get("reason") == "FailedCreate"}


def _worst(statuses: Iterable[WorkloadStatus]) -> WorkloadStatus | None:
    return min(statuses, key=lambda status: get_args(State).index(status.state), default=None)
