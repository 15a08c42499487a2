"""What every mutation works on: a Ray pod or template under edit, and what KubeRay and the API server did to it."""

import re
from functools import cached_property
from typing import NamedTuple

from webhook.kube import quantity
from webhook.kube.draft import Draft
from webhook.kube.objects import Json, Object, dig, list_at, text_at
from webhook.mutations.start_command import Start
from webhook.ray.targets import HEAD

_LIMIT_RANGER = "kubernetes.io/limit-ranger"
_LIMIT_RANGER_ENTRY = re.compile(r"(request|limit) for container (\S+)$")


class Grant(NamedTuple):
    """What we know of the accelerators that we chose."""

    gpu_bytes: int | None
    ray_type: str | None
    cause: str


class RayPod(Draft):
    def __init__(self, document: Object, *, is_template: bool, role: str, group: str) -> None:
        super().__init__(document, is_template=is_template)
        self.role = role
        self.group = group
        self.problems: list[str] = []
        self.warnings: list[str] = []
        # The account that the autoscaler's RoleBinding already names, which can no longer change.
        self.bound_account: str | None = None
        self.grant: Grant | None = None
        self.cpu_limit_is_derived = False
        self.defaulted = self._limit_range_defaults()
        # The Ray container's resources as KubeRay may have seen them when it wrote `ray start` and sized /dev/shm.
        self.baselines: list[Object] = []

    def note_baseline(self) -> None:
        self.baselines.append(self.chosen_resources())

    def chosen_resources(self) -> Object:
        """The Ray container's requests and limits less a LimitRange's defaults, which KubeRay never sees."""
        resources = self.container.get("resources") or {}
        chosen = {side: dict(resources.get(side) or ()) for side in ("requests", "limits")}
        for field in filter(self.is_limit_range_default, self.defaulted):
            side, _, name = field.partition(".")
            chosen[side].pop(name, None)
        return chosen

    def is_recorded(self, field: str) -> bool:
        """Whether the field holds a value that we gave it. A removal does not count: anyone could claim one."""
        return any(change.new is not None for change in self.changes_to(field))

    def is_limit_range_default(self, field: str) -> bool:
        return field in self.defaulted and not self.changes_to(field)

    def cause_of(self, *fields: str) -> str | None:
        return next((change.cause for field in fields for change in self.changes_to(field)), None)

    def amount(self, field: str) -> int | None:
        return quantity.parse_or_none(self.get(field))

    @cached_property
    def start(self) -> Start:
        """What Ray is told so far. Only the last mutation changes that."""
        return Start.of(self)

    @property
    def runs_autoscaler(self) -> bool:
        if self.role != HEAD or self.is_template:
            return False
        return any(container.get("name") == "autoscaler" for container in self.spec["containers"])

    @property
    def containers(self) -> list[Object]:
        containers: list[Object] = self.spec["containers"] + (self.spec.get("initContainers") or [])
        return containers

    def was_filled_in(self, spec_field: str) -> bool | None:
        """Whether admission, not the pod's author, gave a spec field its value. None if the pod does not tell."""
        if self.is_template:
            return False
        # The API server notes what the client sent before any admission plugin runs.
        managers = list_at(self.pod, "metadata", "managedFields")
        if not managers:
            return None
        return all(dig(manager, ("fieldsV1", "f:spec", f"f:{spec_field}")) is None for manager in managers)

    def _limit_range_defaults(self) -> frozenset[str]:
        note = "" if self.is_template else text_at(self.pod, "metadata", "annotations", _LIMIT_RANGER)
        if not note:
            return frozenset()
        fields = []
        for entry in note.removeprefix("LimitRanger plugin set: ").split("; "):
            match = _LIMIT_RANGER_ENTRY.search(entry)
            if match and match[2] == self.container.get("name"):
                fields += [f"{match[1]}s.{name.strip()}" for name in entry[: match.start()].split(",")]
        return frozenset(fields)


def amount_in(resources: Json, side: str, name: str) -> int | None:
    return quantity.parse_or_none(dig(resources, (side, name)))


def ceiling_in(resources: Json, name: str) -> int | None:
    """The limit, else the request."""
    limit = amount_in(resources, "limits", name)
    return amount_in(resources, "requests", name) if limit is None else limit
