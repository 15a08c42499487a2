"""A WorkloadKind: where a custom resource has its pod templates. Paths are dotted, and hold no expression."""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from webhook.kube.objects import Json
from webhook.policy import values
from webhook.policy.schema.base import Count, LabelKey, LabelValue, Metadata, Strict, Text, matching, scalar
from webhook.text import shown

_STEP = r"[A-Za-z_][-A-Za-z0-9_]{0,62}"


def _path_under(root: str) -> Callable[[str], str]:
    advice = f"Write keys with dots between them, such as {root}.replicas, and no index."
    return matching(rf"{root}(\.{_STEP}){{1,11}}", f"is not a path from the object. {advice}")


def _api_version(text: str) -> str:
    group, _, version = text.rpartition("/")
    if "." not in group or group.endswith((".k8s.io", ".kubernetes.io")) or group == "raypolicy.dev":
        raise ValueError(f"{shown(text)} is not the API of a custom workload. Write one such as kubeflow.org/v1.")
    return f"{values.object_name(group)}/{values.namespace(version)}"


_NO_PATH = "is not a path. Write keys with dots between them, such as template.spec, and no index."
_Path = Annotated[str, scalar(matching(rf"{_STEP}(\.{_STEP}){{0,11}}", _NO_PATH))]
_SpecPath = Annotated[str, scalar(_path_under("spec"))]
_Word = Annotated[str, scalar(matching("[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", "is not a short name in lower case."))]
_KindName = Annotated[str, scalar(matching("[A-Z][A-Za-z0-9]{0,62}", "is not the name of a kind, such as Notebook."))]
_Paths = Annotated[list[_Path], Field(max_length=4)]


class DeclaredResource(Strict):
    """The kind, as its CustomResourceDefinition names it."""

    api_version: Annotated[str, scalar(_api_version)]
    kind: _KindName
    plural: _Word


class DeclaredGroups(Strict):
    """One group of pods, or a list or a map of groups."""

    name: _Word | None = Field(default=None, description="The name of a single group. Its paths start at the object")
    each: _SpecPath | None = Field(default=None, description="A list or a map of groups. Their paths start at a group")
    name_at: _Path | None = Field(default=None, description="Where a group of a list has its name, if not at `name`")
    template: _Path = Field(description="The pod template, which has spec.containers")
    count: _Paths = Field(default=[], description="The pods are the product of these. What is absent is 1")
    at_most: _Paths = Field(default=[], description="A product that limits the count, if its last factor is there")
    less: _Word | None = Field(default=None, description="An earlier group whose pods the count includes")
    roles: dict[str, Literal["head", "worker"]] = Field(default={}, description="By group name. Any other is a worker")
    all_workers_if: _SpecPath | None = Field(default=None, description="A flag that turns the head into a worker")
    container: _Word | None = Field(default=None, description="The container that the settings are for")

    @model_validator(mode="after")
    def _is_one_or_many(self) -> Self:
        if (self.name is None) == (self.each is None):
            raise ValueError("give `name` for a single group, or `each` for a list or a map of groups.")
        if self.name and (outside := [path for path in self.paths() if not path.startswith("spec.")]):
            raise ValueError(f"the paths of a single group start at the object. Write spec.{outside[0]}.")
        return self

    def paths(self) -> list[str]:
        return [self.template, *self.count, *self.at_most]


class DeclaredLabels(Strict):
    """The labels that the controller gives its pods."""

    workload: LabelKey | None = Field(default=None, description="Its value is the workload's name")
    group: LabelKey | None = Field(default=None, description="Its value is the group's name")


class DeclaredLifetimes(Strict):
    """The fields for the `workload` settings of these names."""

    active_deadline_seconds: _SpecPath | None = None
    ttl_seconds_after_finished: _SpecPath | None = None


class DeclaredProcesses(Strict):
    """The field for the number of processes in a worker, which follows its accelerators."""

    at: _SpecPath
    unset: Count | None = Field(default=None, description="The value that the definition fills in")

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, data: Json) -> Json:
        return {"at": data} if isinstance(data, str) else data


class DeclaredStatus(Strict):
    """What `raypolicy status` reads."""

    running: Text | None = Field(default=None, description="A condition")
    finished: list[Text] = Field(default=[], description="Conditions, of which any will do")
    refused: Text | None = Field(default=None, description="The condition that says why a pod was not created")
    succeeded: Annotated[str, scalar(_path_under("status"))] | None = Field(
        default=None, description="The number of pods that have ended well"
    )


class DeclaredPodQueue(Strict):
    """For a kind whose pods Kueue queues one by one: what Kueue's webhook writes in its templates."""

    labels: dict[LabelKey, LabelValue] = {}
    annotations: dict[LabelKey, Text] = {}
    copies: list[LabelKey] = Field(default=[], description="The labels that it copies from the workload")
    follows_leader: _Word | None = Field(default=None, description="The group whose pods are numbered from 1")


class KindSpec(Strict):
    """Where a workload has its pods, and its own fields."""

    resource: DeclaredResource
    match_as: _KindName | None = Field(default=None, description="Its name in match.kinds, if its kind's is taken")
    groups: Annotated[list[DeclaredGroups], Field(min_length=1, max_length=8)]
    pod_labels: DeclaredLabels | None = None
    selector: _SpecPath | None = Field(default=None, description="The label selector of its pods")
    edits: Literal["never", "rolls"] | None = Field(
        default=None, description="Whether an edit of a template is refused, or replaces the pods"
    )
    record: Literal["template", "object"] | None = Field(
        default=None, description="object, if the definition drops a template's metadata"
    )
    suspend: _SpecPath | None = Field(default=None, description="The flag that holds it back for Kueue")
    queues_pods: DeclaredPodQueue | None = None
    lifetimes: DeclaredLifetimes | None = None
    processes: DeclaredProcesses | None = None
    nodes: _SpecPath | None = Field(default=None, description="The number of pods that run one program together")
    scale: _SpecPath | None = Field(default=None, description="The count that its scale subresource writes")
    status: DeclaredStatus | None = None

    @model_validator(mode="after")
    def _paths_are_apart(self) -> Self:
        places = [list(self._paths_from_object()), *(groups.paths() for groups in self.groups if groups.each)]
        for outer, inner in (pair for paths in places for pair in permutations(paths, 2)):
            if inner.startswith(outer + "."):
                raise ValueError(
                    f"{inner} is inside {outer}, which is declared as something else. Correct one of them."
                )
        names = [groups.name for groups in self.groups if groups.name]
        for index, groups in enumerate(self.groups):
            if groups.less and groups.less not in (earlier.name for earlier in self.groups[:index]):
                raise ValueError(f"less names {groups.less}, which is no earlier group. Put that group first.")
        templates = [(groups.each, groups.template) for groups in self.groups]
        if len(set(names)) < len(names) or len(set(templates)) < len(templates):
            raise ValueError("two groups have the same name or the same template. Remove one.")
        return self

    def _paths_from_object(self) -> Iterator[str]:
        for groups in self.groups:
            yield from [groups.each] if groups.each else groups.paths()
        yield from filter(None, (self.suspend, self.nodes, self.scale, self.processes and self.processes.at))
        yield from self.lifetimes.to_json().values() if self.lifetimes else ()


class KindMetadata(Metadata):
    """A declaration's name, which also names its webhook entries."""

    name: _Word


class WorkloadKind(Strict):
    """Tells raypolicy where a custom resource has its pod templates."""

    api_version: Literal["raypolicy.dev/v1"]
    kind: Literal["WorkloadKind"]
    metadata: KindMetadata
    spec: KindSpec
