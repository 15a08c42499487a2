"""Kubeflow Trainer's TrainJob, whose templates are in a runtime that it only names.

Each group is read as Trainer will make it: the runtime's job, then the TrainJob's patches, then `spec.trainer`. What
raypolicy changes goes to `spec.trainer`, and to a patch of its own in `spec.runtimePatches`.
"""

from copy import copy
from typing import NamedTuple, Self

from webhook.families.general.kind import GeneralKind, Group
from webhook.families.general.pod_set import PROCESSES, GeneralPod, GeneralPodSet
from webhook.families.general.runtime_patches import (
    AUTHORS,
    JOBS,
    KUEUES,
    OURS,
    PATCHES,
    POD,
    authors_part,
    jobs_in,
    patched,
    patches_by,
    store_entries,
    store_patch,
)
from webhook.kinds.pod_sets import HEAD, WORKER, PodSet, faults_in
from webhook.kinds.told import Told
from webhook.kinds.workload_kind import product_at
from webhook.kube import fields, shape, strategic_merge
from webhook.kube.editor import Editor
from webhook.kube.fields import ENV, LIMITS, REQUESTS, Field
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Json, Object, Path, count_at, dig, labels_of, list_at, map_at, text_at
from webhook.kube.store import NO_STORE, Reference, Store
from webhook.mutations.pod import Decided
from webhook.policy.plan import Plan
from webhook.record.authorship import Authorship
from webhook.text import listed

NODE = "node"
_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_TRAINER = ("spec", "trainer")
_COUNTS: list[Path] = [("replicas",), ("template", "spec", "parallelism")]
_IN_PATCH = {
    fields.LABELS,
    fields.ANNOTATIONS,
    fields.VOLUMES,
    fields.MOUNTS,
    fields.NODE_SELECTOR,
    fields.POD_SECURITY,
    ENV,
}
_IN_PATCH |= {one.kind for one in (fields.TOLERATIONS, fields.REQUIRED, fields.PREFERRED, fields.ACCOUNT)}
_IN_PATCH |= {fields.PULL_SECRETS.kind, fields.CAPABILITIES.kind, PROCESSES.kind}
_ALIKE = ("serviceAccountName", "tolerations", "affinity", "nodeSelector")
_SHAPE: shape.Shape = {
    "trainer": {"env": [{"name": str}], "resourcesPerNode": shape.RESOURCES},
    "runtimePatches": [{"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [dict]}}}}],
}


class _Source(NamedTuple):
    """Where a group comes from."""

    # The runtime's jobs that the group stands for, and the first one's template with the author's patches.
    jobs: tuple[str, ...]
    base: Object
    # Whether `spec.trainer` gives it its resources and env.
    is_trainer: bool = False
    runtimes_processes: int | None = None


class TrainJobPodSet(GeneralPodSet):
    """A launcher, or the nodes. The layout's `source` is a `_Source`, or else the text that says why there is none."""

    __slots__ = ()
    lacks_fields = True

    def why_empty(self) -> str:
        return self.shared.source if isinstance(self.shared.source, str) else super().why_empty()

    def operator_owns(self, field: Field) -> Told | None:
        kind, is_main = field.of_main.kind, field.kind.container in ("", NODE)
        is_in_trainer = is_main and kind in (REQUESTS, LIMITS, ENV)
        has_place = self.shared.source.is_trainer if is_in_trainer else kind in _IN_PATCH
        return None if has_place else Told("a TrainJob has no field for that", "Put it in the runtime.")

    def store(self, editor: Editor) -> None:
        source, wanted = self.shared.source, self.pod
        if source.is_trainer:
            base = _node_in(source.base)
            self._store_in_trainer(editor, base)
            wanted = _with_node(wanted, {"resources": base.get("resources"), "env": base.get("env")})
        store_patch(editor, source.jobs, strategic_merge.difference(source.base, wanted))

    def _store_in_trainer(self, editor: Editor, base: Object) -> None:
        """Write the resources whole, as Trainer 2.2 puts them in the place of the runtime's."""
        source, trainer, node = self.shared.source, map_at(editor.document, *_TRAINER), _node_in(self.pod)
        now = _as_trainer_gives(base, trainer)
        wanted: Object = {}
        if node.get("resources") != now.get("resources"):
            # `base` is the first job's. Another job of the group may have other resources in the runtime.
            is_runtimes = node.get("resources") == base.get("resources") and len(source.jobs) == 1
            wanted["resourcesPerNode"] = None if is_runtimes else node.get("resources")
        if node.get("env") != now.get("env"):
            own = {entry["name"] for entry in trainer.get("env") or ()}
            entries = (one for one in list_at(node, "env") if one.get("name") in own or one not in list_at(base, "env"))
            wanted["env"] = list(entries) or None
        processes = self.document.get(PROCESSES)
        if self.shared.processes_at and processes != (trainer.get("numProcPerNode") or source.runtimes_processes):
            wanted["numProcPerNode"] = processes
        for key, value in wanted.items():
            if value is None:
                editor.remove((*_TRAINER, key), keep=1)
            else:
                editor.set((*_TRAINER, key), value)


class TrainJobPod(GeneralPod):
    """A TrainJob's group under edit."""

    def tell_framework(self, plan: Plan, decided: Decided) -> None:
        """Write a 0 where the last resource has been taken away, as Trainer reads none as the runtime's."""
        if not (self.value(REQUESTS) or self.value(LIMITS)):
            for field, _, _, cause in self.changes:
                if field.kind is LIMITS:
                    self.set(field, "0", cause)
        super().tell_framework(plan, decided)


class TrainJobKind(GeneralKind):
    """Needs Trainer 2.2 or later. A runtime's other jobs, such as those that fetch a dataset, are only bounded."""

    _store, _namespace = NO_STORE, ""

    def reading(self, store: Store, namespace: str) -> Self:
        bound = copy(self)
        bound._store, bound._namespace = store, namespace
        return bound

    def templates(self, workload: Object) -> list[PodSet]:
        runtime, lack = self._runtime_of(workload)
        jobs = _jobs_of(runtime)
        trainer = next((name for name, job in jobs.items() if _step_of(job) == "trainer"), None)
        if trainer is None:
            return self._unreadable(workload, lack or f"its runtime has no job with the label {_STEP}: trainer.")
        for entry in jobs_in(list_at(workload, *PATCHES)):
            # Trainer reads the label after the patches, and gives `spec.trainer` to each job that has it.
            if _step_of(entry) not in (None, _step_of(jobs.get(text_at(entry, "name"), {}))):
                return self._unreadable(workload, f"a patch changes the label {_STEP}. Leave that to the runtime.")
        own, policy = map_at(workload, *_TRAINER), map_at(runtime, "spec", "mlPolicy")
        nodes = count_at(own, "numNodes") or count_at(policy, "numNodes") or 1
        slots = count_at(policy, "mpi", "numProcPerNode") or 1
        groups, runtimes_processes = [], slots if slots > 1 else None
        for names, role, pods in _parts_of(jobs, trainer, nodes, policy):
            base = patched(jobs[names[0]], patches_by(workload, AUTHORS))
            templates = [patched(jobs[name], patches_by(workload, AUTHORS, OURS)) for name in names]
            if is_trainer := trainer in names:
                base = _with_node(base, _program_in(own))
                templates = [_with_node(one, _as_trainer_gives(_node_in(one), own)) for one in templates]
            if len(names) > 1 and (differences := _differences(*templates)):
                said = f"its launcher runs as a node, but the jobs {' and '.join(names)} differ in"
                fix = "Give both the same, in the runtime or in the job's patch."
                return self._unreadable(workload, f"{said} {listed(differences)}. {fix}")
            source = _Source(names, base, is_trainer, runtimes_processes)
            groups.append(Group(names[-1], role, templates[0], _TRAINER, pods, NODE, source))
        return self._pod_sets(workload, groups, nodes, own.get("numProcPerNode") or runtimes_processes)

    def unpatched(self, workload: Object) -> list[PodSet]:
        sources = [pod_set.shared.source for pod_set in self.templates(workload)]
        if isinstance(sources[0], str):
            return []
        groups, patches = [], patches_by(workload, AUTHORS, OURS)
        for name, job in _jobs_of(self._runtime_of(workload)[0]).items():
            if not any(name in source.jobs for source in sources):
                template, pods = patched(job, patches), product_at(job, _COUNTS)
                groups.append(Group(name, WORKER, template, PATCHES, pods, source=_Source((name,), template)))
        return self._pod_sets(workload, groups, 0, None)

    def _unreadable(self, workload: Object, why: str) -> list[PodSet]:
        return self._pod_sets(workload, [Group(NODE, WORKER, {}, _TRAINER, 1, source=why)], 0, None)

    def left_to_kueue(self, workload: Object) -> list[Json]:
        return [pod for job in jobs_in(patches_by(workload, KUEUES)) if (pod := dig(job, POD))]

    def _runtime_of(self, workload: Object) -> tuple[Object | None, str]:
        """Return the runtime, or else why there is none."""
        if faults := shape.faults(workload.get("spec"), _SHAPE, ("spec",)):
            return None, str(faults[0])
        name = text_at(workload, "spec", "runtimeRef", "name")
        if text_at(workload, "spec", "runtimeRef", "kind") == "TrainingRuntime":
            namespace = text_at(workload, "metadata", "namespace") or self._namespace
            reference = Reference("TrainingRuntime", namespace, name)
        else:
            reference = Reference("ClusterTrainingRuntime", "", name)
        fix = "Create it first. For a command, add it to the input or give --from-cluster."
        runtime = self._store.find(reference)
        return runtime, "" if runtime else f"its pods come from {reference}, which could not be read. {fix}"

    def with_dropped_changes(self, workload: Object, stored: Object) -> Object:
        """raypolicy's values include some of the runtime's, which may have changed since, and Trainer fixes them."""
        ours = patches_by(stored, OURS)
        if not ours or patches_by(workload, OURS):
            return workload
        is_malformed = any(shape.faults(one.get("spec"), _SHAPE) for one in (workload, stored))
        if is_malformed or authors_part(workload) != authors_part(stored):
            return workload
        editor, sent, kept = Editor(workload), map_at(workload, *_TRAINER), map_at(stored, *_TRAINER)
        store_entries(editor, ours)
        for group in self.templates(stored):
            if not faults_in(group):
                for key in _unedited_keys(sent, kept, Authorship.read(group)):
                    editor.set((*_TRAINER, key), kept[key])
        return editor.document

    def after_admission(self, workload: Object) -> Object:
        """Kueue's patch comes last, and its tolerations replace all others. So add those that it would drop."""
        if not dig(workload, ("spec", "suspend")):
            return workload  # Trainer then refuses any edit of the patches.
        editor, path = Editor(workload), (*POD, "spec", "tolerations")
        ours = {text_at(job, "name"): list_at(job, *path) for job in jobs_in(patches_by(workload, OURS))}
        for index, patch in enumerate(list_at(workload, *PATCHES)):
            if text_at(patch, "manager") != KUEUES:
                continue
            for number, job in enumerate(list_at(patch, *JOBS)):
                held = list_at(job, *path)
                if held and (lacking := [one for one in ours.get(text_at(job, "name"), ()) if one not in held]):
                    editor.set((*PATCHES, index, *JOBS, number, *path), held + lacking)
        return workload if editor.document == workload else editor.document


def _jobs_of(runtime: Object | None) -> Object:
    return {text_at(job, "name"): job for job in list_at(runtime, "spec", "template", "spec", "replicatedJobs")}


def _step_of(job: Object) -> Json:
    return labels_of(job.get("template")).get(_STEP)


def _parts_of(jobs: Object, trainer: str, nodes: int, policy: Object) -> list[tuple[tuple[str, ...], str, int]]:
    """List each group's jobs, role and pods. With MPI, the trainer's job is a launcher, which may be a node too."""
    if trainer == NODE or NODE not in jobs:
        return [((trainer,), WORKER, nodes)]
    if dig(policy, ("mpi", "runLauncherAsNode")) is True:
        return [((trainer, NODE), WORKER, max(nodes, 2))]  # Trainer starts a second node in any case.
    return [((trainer,), HEAD, 1), ((NODE,), WORKER, nodes)]


def _differences(launcher: Object, node: Object) -> list[str]:
    """Name what raypolicy judges or replaces whole, and what two jobs of one group have otherwise."""
    first, second = (
        normalized({key: dig(one, ("spec", key)) for key in _ALIKE} | {"resources": _node_in(one).get("resources")})
        for one in (launcher, node)
    )
    return [key for key in (*_ALIKE, "resources") if first.get(key) != second.get(key)]


def _node_in(template: Object) -> Object:
    return next((one for one in list_at(template, "spec", "containers") if text_at(one, "name") == NODE), {})


def _with_node(template: Object, values: Object) -> Object:
    """Return a template with some keys of the container `node` replaced. None removes a key."""
    if not (node := _node_in(template)):
        return template
    changed = {key: value for key, value in (node | values).items() if value is not None}
    containers = [changed if one is node else one for one in template["spec"]["containers"]]
    return template | {"spec": template["spec"] | {"containers": containers}}


def _program_in(trainer: Object) -> Object:
    return {key: trainer[key] for key in ("image", "command", "args") if key in trainer}


def _as_trainer_gives(node: Object, trainer: Object) -> Object:
    given = node | _program_in(trainer)
    if trainer.get("resourcesPerNode"):
        given["resources"] = trainer["resourcesPerNode"]
    if trainer.get("env"):
        given["env"] = strategic_merge.merged(list_at(node, "env"), trainer["env"], "env")
    return given


def _unedited_keys(sent: Object, kept: Object, group: Authorship) -> list[str]:
    """Name the keys of the stored trainer that raypolicy has changed for a group, and that are sent as they were."""
    changed = {change.field for change in group.surviving_changes}
    kinds = {field.kind for field in changed}
    node = _node_in(group.authored.pod)
    before, after = normalized(node), normalized(_as_trainer_gives(node, sent))
    removed = _env_names(kept) - _env_names(sent)
    is_unedited = {
        "resourcesPerNode": kinds & {REQUESTS, LIMITS} and before.get("resources") == after.get("resources"),
        "env": ENV in kinds and before.get("env") == after.get("env") and changed.issuperset(map(ENV, removed)),
        "numProcPerNode": PROCESSES in changed and "numProcPerNode" not in sent,
    }
    return [key for key in kept if is_unedited.get(key)]


def _env_names(trainer: Object) -> set[str]:
    return {text_at(entry, "name") for entry in list_at(trainer, "env")}
