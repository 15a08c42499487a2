"""Reads a general workload by its declaration. docs/reference/kinds.md explains the keys."""

from typing import Any, NamedTuple

from webhook.families.general.pod_set import PROCESSES, Layout, PrunedPodSet, kept_annotations
from webhook.kinds import Family, steps_of
from webhook.kinds.pod_sets import HEAD, WORKER, Count, PodSet
from webhook.kinds.workload_kind import Progress, WorkloadKind, as_texts, nested, product_at
from webhook.kube import selectors, shape
from webhook.kube.editor import Editor
from webhook.kube.objects import Json, Object, Path, count_at, dig, labels_of, map_at, name_of, text_at, true_conditions
from webhook.record.applies import Applies

_INDEX_OFFSET, _POD_SET_GROUP = "kueue.x-k8s.io/pod-index-offset", "kueue.x-k8s.io/podset-group-name"


class Group(NamedTuple):
    """One group as it is found in a workload."""

    name: str
    role: str
    template: Json
    path: Path
    pods: int
    container: str = ""
    source: Any = None


class GeneralKind(WorkloadKind):
    """A kind that names no family."""

    def __init__(self, spec: Object, family: Family, pod_set_class: type[PodSet]) -> None:
        super().__init__(spec, family, PrunedPodSet if spec.get("record") == "object" else pod_set_class)
        self._spec, processes = spec, spec.get("processes", {})
        self._processes_at, self._unset_processes = steps_of(processes.get("at", "")), processes.get("unset")
        self._processes_shape = nested({self._processes_at: shape.Count} if processes else {})
        self._shapes.append(self._processes_shape)

    def templates(self, workload: Object) -> list[PodSet]:
        kept = kept_annotations(workload) if self.pod_set_class is PrunedPodSet else None
        groups: list[Group] = []
        for entry, name, place in self._places(workload):
            spec, start, name = entry.spec, dig(workload, place), name or ""
            pods = product_at(start, entry.factors)
            if entry.at_most and count_at(start, *entry.at_most[-1]) is not None:
                pods = min(pods, product_at(start, entry.at_most))
            if "less" in spec:
                pods = max(0, pods - sum(other.pods for other in groups if other.name == spec["less"]))
            has_roles = "allWorkersIf" not in spec or dig(workload, steps_of(spec["allWorkersIf"])) is not True
            role = spec.get("roles", {}).get(name, WORKER) if has_roles else WORKER
            template = dig(start, entry.template)
            if kept is not None:
                template = _with_annotations(template, kept.get(name))
            groups.append(Group(name, role, template, place + entry.template, pods, spec.get("container", "")))
        processes = dig(workload, self._processes_at) if self._processes_at else None
        return self._pod_sets(workload, groups, self._nodes(workload, groups), processes)

    def _nodes(self, workload: Object, groups: list[Group]) -> int:
        if "nodes" in self._spec:
            return product_at(workload, [steps_of(self._spec["nodes"])])
        # The replicas of what rolls are copies of one server. Those of a job may or may not work together.
        return 1 if self.rolls or sum(group.pods for group in groups) <= 1 else 0

    def _pod_sets(self, workload: Object, groups: list[Group], nodes: int, processes: Json) -> list[PodSet]:
        keys, found, unset = self.family.labels, [], self._unset_processes
        # The API server fills that value in, but an author may mean it too.
        if unset and processes == unset and Applies(workload, lambda _: self).states(self._processes_at):
            unset = None
        workers = [group for group in groups if group.role != HEAD]
        # Of a launcher that runs as a worker and the workers, the workers decide the number of processes.
        counted = max(workers, key=lambda group: group.name == WORKER, default=None)
        has_processes = self._processes_at and not shape.faults(workload, self._processes_shape)
        for group in groups:
            document, layout = {"template": group.template}, Layout(group.container, nodes, source=group.source)
            if has_processes and group is counted:
                layout = layout._replace(processes_at=self._processes_at, unset_processes=unset)
                document |= {} if processes in (None, unset) else {PROCESSES: processes}
            own = {key: value for key, value in ((keys.workload, name_of(workload)), (keys.group, group.name)) if key}
            labels = as_texts(labels_of(group.template)) | own
            values = document, group.path, labels, layout, False, Count(group.pods, group.pods)
            found.append(self.pod_set_class(self.family, group.role, group.name, *values, is_bare=True))
        return found

    def is_owned(self, workload: Object) -> bool:
        """What a known controller makes is not decided on at all. So any owner here is the sender's own claim."""
        return False

    def is_part(self, workload: Object) -> bool:
        return False

    @property
    def has_queues(self) -> bool:
        return super().has_queues or self.queues_pods

    def with_queue_on_pods(self, workload: Object) -> Object:
        if not (spec := self._spec.get("queuesPods")):
            return workload
        editor, own, pod_sets = Editor(workload), labels_of(workload), self.templates(workload)
        labels = spec.get("labels", {}) | {key: own[key] for key in spec.get("copies", ()) if key in own}
        for pod_set in (one for one in pod_sets if not shape.faults(one.document["template"], shape.POD)):
            annotations = spec["annotations"]
            is_grouped = _POD_SET_GROUP in map_at(pod_set.pod, "metadata", "annotations")
            if pod_set.group == spec.get("followsLeader") and len(pod_sets) > 1 and not is_grouped:
                annotations = annotations | {_INDEX_OFFSET: "1"}
            for part, entries in (("labels", labels), ("annotations", annotations)):
                for key, value in entries.items():
                    editor.set((*pod_set.path, "metadata", part, key), value)
        return workload if editor.document == workload else editor.document

    def pod_selector(self, workload: Object) -> selectors.Term:
        if "selector" in self._spec:
            return selectors.term_of_selector(map_at(workload, *steps_of(self._spec["selector"])))
        return super().pod_selector(workload)

    def progress(self, workload: Object) -> Progress:
        conditions, status = true_conditions(workload), self._status
        refusal = text_at(conditions.get(status["refused"]), "message") if "refused" in status else None
        completed = count_at(workload, *steps_of(status["succeeded"])) if "succeeded" in status else 0
        return Progress(status.get("running") in conditions, refusal, completed or 0)

    def effect_of_edit(self, workload: Object) -> str:
        return "will replace its pods." if self.rolls else super().effect_of_edit(workload)


def _with_annotations(template: Json, annotations: Object | None) -> Json:
    if not isinstance(template, dict):
        return template
    return {"spec": template.get("spec")} | ({"metadata": {"annotations": annotations}} if annotations else {})
