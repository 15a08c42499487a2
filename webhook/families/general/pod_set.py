"""A general pod or template: which container it is about, and what the program in that has been told."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import orjson

from webhook.families import launchers
from webhook.families.launchers import Processes
from webhook.hardware import holding
from webhook.kinds import FIELD_KINDS
from webhook.kinds.pod_sets import HEAD, PodSet
from webhook.kinds.told import ACCELERATORS, Told
from webhook.kube import shape
from webhook.kube.draft import Change
from webhook.kube.editor import Editor
from webhook.kube.fields import ANNOTATIONS, LABELS, Field
from webhook.kube.named_items import last_named
from webhook.kube.objects import Json, Object, Path, as_text, dig, dotted, map_at, text_at
from webhook.kube.pods import TPU, ceilings_in, has_extended_resource
from webhook.mutations.pod import Decided, Pod
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.record.format import CONTAINER, GROUP, PATCHED_CONTAINER, PREFIX, TEMPLATES, is_our_annotation
from webhook.text import did_you_mean, listed, shown

MAIN = "main"
PROCESSES = FIELD_KINDS["processesPerPod"]()
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_CONTAINER_CAUSE = Cause("the settings are for this container")
_GROUP_CAUSE = Cause("a pod does not show its group")
_ONE_FOR_EACH = Cause("one process for each accelerator")
_TEMPLATES_PATH = ("metadata", "annotations", TEMPLATES)


class Layout(NamedTuple):
    """What a group's declaration and its workload say, beside its template."""

    # The name of the container that the settings are for, if the kind fixes that.
    container: str = ""
    # The number of pods that run one program together, or 0 if that is not known.
    nodes: int = 1
    # Where the workload has the number of this group's processes in each pod, and the value that stands for none.
    processes_at: Path = ()
    unset_processes: int | None = None
    # What a kind with code of its own needs in order to write the group back.
    source: Any = None


class GeneralPodSet(PodSet):
    """`shared` is a `Layout`. A group is lent its workload's number of processes, so that one record serves both."""

    __slots__ = ()
    fixes_sizes, shared_by_pods = True, Layout()
    group_shape = {"template": shape.POD, PROCESSES: shape.Count}

    @property
    def is_for_cpus(self) -> bool:
        return self.role == HEAD

    def main_index(self) -> int:
        """Take the container that has raypolicy's changes or is named, or else the one with the strongest signs."""
        containers, annotations = self.pod["spec"]["containers"], map_at(self.pod, "metadata", "annotations")
        if len(containers) == 1:
            return 0
        for name in (self.shared.container, annotations.get(PATCHED_CONTAINER), annotations.get(CONTAINER)):
            if name and (index := last_named(containers, name)) is not None:
                return index
        signs = [_signs_of(container, annotations) for container in containers]
        return signs.index(max(signs))

    def store(self, editor: Editor) -> None:
        self._store_template(editor)
        path, wanted = self.shared.processes_at, self.document.get(PROCESSES)
        if path and wanted is not None:
            editor.set(path, wanted)
        elif path and dig(editor.document, path) not in (None, self.shared.unset_processes):
            editor.remove(path, keep=1)

    def _store_template(self, editor: Editor) -> None:
        editor.set(self.path, self.pod)

    def told(self, resource: str, limits: Object) -> Iterator[Told]:
        if resource != ACCELERATORS:
            return
        if processes := launchers.processes_in(self.main, self.shared.nodes) or self._own_processes():
            yield from processes.told()
        yield from launchers.told_to_vllm(self.main, self.shared.nodes)

    def _own_processes(self) -> Processes | None:
        if not self.is_template or self.document.get(PROCESSES) is None:
            return None
        fix = "Make the two agree, or leave that field out."
        return Processes(dotted(self.shared.processes_at), as_text(self.document[PROCESSES]), fix)

    def render_inputs(self, changes: Collection[Change] | None) -> Json:
        return None if changes is None else self.document.get(PROCESSES)

    def beside_template(self, group: Json) -> Json:
        return dig(group, (PROCESSES,))


def _signs_of(container: Object, annotations: Object) -> tuple[bool, bool, bool]:
    """Whether a container seems to hold an accelerator, is the one that kubectl takes, and holds any other device."""
    names, has_claim = ceilings_in(container.get("resources")), bool(dig(container, ("resources", "claims")))
    is_default = _DEFAULT_CONTAINER in annotations and container.get("name") == annotations[_DEFAULT_CONTAINER]
    return has_claim or any(map(holding.may_be_accelerator, names)), is_default, has_extended_resource(container)


class PrunedPodSet(GeneralPodSet):
    """A group whose definition drops its template's metadata. raypolicy's part of that is kept on the workload."""

    __slots__ = ()
    lacks_fields = True

    def operator_owns(self, field: Field) -> Told | None:
        if field.kind in (LABELS, ANNOTATIONS) and not is_our_annotation(field):
            return Told(f"the template of a {self.family.title} has no metadata", "Leave it out for this kind.")
        return None

    def _store_template(self, editor: Editor) -> None:
        editor.set((*self.path, "spec"), self.pod["spec"])
        annotations = map_at(self.pod, "metadata", "annotations").items()
        kept = kept_annotations(editor.document)
        kept[self.group] = {key: text for key, text in annotations if key.startswith(PREFIX)}
        if kept := {group: own for group, own in kept.items() if own}:
            editor.set(_TEMPLATES_PATH, orjson.dumps(kept, option=orjson.OPT_SORT_KEYS).decode())
        else:
            editor.remove(_TEMPLATES_PATH, keep=1)


def kept_annotations(workload: Object) -> Object:
    """Return, by group, the annotations that a workload keeps for its templates. Anyone can write them."""
    try:
        kept = orjson.loads(text_at(workload, *_TEMPLATES_PATH))
    except orjson.JSONDecodeError:
        return {}
    return {group: {key: as_text(text) for key, text in map_at(kept, group).items()} for group in map_at(kept)}


class GeneralPod(Pod):
    """A general pod or template under edit."""

    def tell_framework(self, plan: Plan, decided: Decided) -> None:
        """Give the workload a process for each accelerator, and note what a later reading could not tell."""
        pod_set = self.pod_set
        if pod_set.shared.processes_at and decided.grant and self.get(PROCESSES) is None:
            held = holding.of_main(self, plan)
            if held.number not in (0, pod_set.shared.unset_processes) and TPU not in held.resources:
                self.set(PROCESSES, held.number, Cause.joint((_ONE_FOR_EACH, decided.grant.cause)))
        if not pod_set.shared.container:
            self._check_container(is_given_accelerators=bool(decided.grant and decided.grant.models != ()))
            if self.changed_fields and self.container_name:
                self.set(ANNOTATIONS(PATCHED_CONTAINER), self.container_name, _CONTAINER_CAUSE)
        if self.is_template and pod_set.group != MAIN:
            self.set(ANNOTATIONS(GROUP), HEAD if pod_set.role == HEAD else pod_set.group, _GROUP_CAUSE)

    def _check_container(self, *, is_given_accelerators: bool) -> None:
        names = [as_text(container.get("name")) for container in self.arrived_spec["containers"]]
        annotations, cause = map_at(self.pod_set.pod, "metadata", "annotations"), Cause.of_annotation(CONTAINER)
        if (named := annotations.get(CONTAINER)) is not None and named not in names:
            lack = f"there is no container {shown(as_text(named))}.{did_you_mean(as_text(named), names)}"
            self.refuse(f"{cause}: {lack} The containers are {listed(names)}.", cause)
        is_guessed = len(names) > 1 and not (named or self.authorship.claimed or any(_signs_of(self.main, annotations)))
        if is_guessed and is_given_accelerators:
            fix = f"For another, name it in the annotation {CONTAINER} of the pod or its template."
            self.warn(f"the accelerators go to the first container, {names[0]}. {fix}")
