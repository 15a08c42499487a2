"""The settings that go under `defaults` and `overrides`.

A setting marked with `Sets` needs nothing more: it is compiled, applied by precedence, recorded and reported from that.
"""

import re
from fractions import Fraction
from typing import Annotated, ClassVar, NamedTuple

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    field_validator,
)

from webhook.kinds import BUNDLED, FIELD_KINDS, owner_of_env, owner_of_key
from webhook.kube import fields
from webhook.kube.fields import FieldKind
from webhook.kube.objects import Json, Object
from webhook.policy import values
from webhook.policy.placeholders import KNOWN, Template
from webhook.policy.schema.base import (
    SCALAR,
    Cpus,
    FillableLabelValue,
    FillableName,
    FillableText,
    GpuMemory,
    LabelKey,
    LabelValue,
    Seconds,
    Size,
    Strict,
    Text,
    fillable,
    matching,
    scalar,
)
from webhook.policy.schema.pod import PodSecurityContext, SpreadConstraint, Toleration
from webhook.policy.schema.sources import EnvFrom, EnvSource, PullPolicy, Volume
from webhook.text import shown

_AS_PAIR = WithJsonSchema({"anyOf": [SCALAR, {"type": "array", "items": SCALAR, "minItems": 1, "maxItems": 2}]})
# The one value that a policy may give it is 0, which keeps tasks off a head.
CPUS_PARAMETER = "num-cpus"


class Sets(NamedTuple):
    """Marks a setting that is the value of a field of one kind or, for a map, whose entries are such values."""

    kind: FieldKind


class Adds(NamedTuple):
    """Marks a setting whose items are added to the list in a field, from every source."""

    field: fields.Field


def _pair(resource: str) -> PlainValidator:
    def validate(value: Json) -> values.Sizing:
        parts = value if isinstance(value, list) else [value]
        if not all(isinstance(part, str) for part in parts):
            raise ValueError("write a request (4) or a request and a limit ([4, 8]).")
        if isinstance(value, str) and "," in value:
            raise ValueError(f"{shown(value)} has a comma. Write a request and a limit as [4, 8], a fraction as 0.5.")
        return values.sizing(resource, parts)

    return PlainValidator(validate)


def _metadata_key(text: str) -> str:
    if owner := owner_of_key(values.label_key(text)):
        raise ValueError(f"{text} belongs to {owner}, which would be misled by it. Use a key of your own.")
    return text


def _env_name(text: str) -> str:
    if not re.fullmatch(r"[-._A-Za-z][-._A-Za-z0-9]*", text):
        raise ValueError("that is not an env name. Write NAME: value, with letters, digits and '_' in the name.")
    if owner := owner_of_env(text):
        raise ValueError(f"{text} is set by {owner}. Remove it.")
    return text


def _env_value(value: Json, as_source: ValidatorFunctionWrapHandler) -> Object:
    if isinstance(value, dict):
        return {"valueFrom": as_source(value).to_json()}
    if not isinstance(value, str):
        raise ValueError('write text ("" for none), or what goes under valueFrom, such as {secretKeyRef: {...}}.')
    try:
        return {"value": Template.parse(value, str)}
    except ValueError:
        if re.fullmatch(r"\$\{[A-Z_]+\}", value):
            raise  # This is a shell variable's name. Any other message could bring a part of a secret to the log.
        raise ValueError(f"it has a ${{ that is not closed, or an unknown placeholder. {KNOWN}") from None


def _mount_path(text: str) -> str:
    if not text.startswith("/") or ".." in text.split("/") or ":" in text or "${" in text or not text.strip("/."):
        raise ValueError(f"{shown(text)} is not a mount path. Write a plain one from the root, such as /data.")
    if values.plain_path(text) == "/dev/shm":
        raise ValueError("/dev/shm belongs to the setting shm. Use that.")
    return text


def _device(text: str) -> str:
    if text in values.HUGE_PAGES:
        return text
    domain, _, name = values.resource_name(text).partition("/")
    if f".{domain}".endswith(".kubernetes.io") or name.endswith("gpu"):
        raise ValueError(f"{text} is not a device such as vpc.amazonaws.com/efa. For a GPU use accelerator.")
    return text


def _capability(text: str) -> str:
    if not re.fullmatch(r"[A-Z][A-Z_]{1,40}", name := text.upper().removeprefix("CAP_")):
        raise ValueError(f"{shown(text)} is not a Linux capability. Write one such as IPC_LOCK.")
    return name


def _start_parameter(text: str) -> str:
    if not re.fullmatch(r"[a-z][-a-z0-9]*", text):
        raise ValueError(
            f"{shown(text)} is not a flag of ray start. Write one such as metrics-export-port, with no --."
        )
    if text in BUNDLED.default.reserved.parameters and text != CPUS_PARAMETER:
        raise ValueError(f"raypolicy or KubeRay works {text} out. Set the pod's sizes, accelerator or shm instead.")
    return text


def _shell_word(text: str) -> str:
    if not re.fullmatch(r"[-\w.,:/=@+]+", text, re.ASCII):
        raise ValueError("KubeRay puts this in a shell line, so use only letters, digits and -_.,:/=@+ in it.")
    return text


def _pull_secret(value: Json) -> Object:
    name = value.get("name") if isinstance(value, dict) and len(value) == 1 else value
    if not isinstance(name, str):
        raise ValueError("write a Secret as {name: registry}, or just its name.")
    return {"name": Template.parse(name, values.object_name)}


def _as_list(value: Json) -> Json:
    return [value] if isinstance(value, str) else value


_container_pattern = matching(
    r"[-a-z0-9*?!\[\]]{1,200}", "matches no container. Write a name (autoscaler) or a pattern (fluent*)."
)

CpuPair = Annotated[values.Sizing, _pair("cpu"), _AS_PAIR]
SizePair = Annotated[values.Sizing, _pair("memory"), _AS_PAIR]
LabelValues = Annotated[
    list[LabelValue], BeforeValidator(_as_list, json_schema_input_type=list[LabelValue] | LabelValue)
]
Ratio = Annotated[Fraction | None, scalar(values.ratio)]
MetadataKey = Annotated[str, scalar(_metadata_key)]
EnvValue = Annotated[EnvSource, WrapValidator(_env_value, json_schema_input_type=EnvSource | str | float | bool)]
_NAMED = {"type": "object", "properties": {"name": SCALAR}, "required": ["name"], "additionalProperties": False}
PullSecret = Annotated[Object, PlainValidator(_pull_secret), WithJsonSchema({"anyOf": [SCALAR, _NAMED]})]


class LimitRatio(Strict):
    """For each resource, the limit as a multiple of the request."""

    cpu: Ratio = None
    memory: Ratio = None
    ephemeral_storage: Ratio = None


class Sizes(Strict):
    """An amount of each resource."""

    cpu: Cpus | None = None
    memory: Size | None = None
    ephemeral_storage: Size | None = None


_HARDWARE_KEYS = ("accelerator", "gpuMemory", "gpuShare", "partition")


class ContainerSettings(Strict):
    """What any container can be given."""

    cpu: CpuPair | None = Field(default=None, description="4, or [request, limit]")
    memory: SizePair | None = Field(default=None, description="16Gi, or a pair")
    ephemeral_storage: SizePair | None = None
    limit_ratio: LimitRatio = Field(default_factory=LimitRatio, description="limit = request x ratio; none is no limit")
    env: Annotated[dict[Annotated[str, scalar(_env_name)], EnvValue], Sets(fields.ENV)] = Field(
        default={}, description="By name: text, or what goes under valueFrom"
    )
    volumes: Annotated[dict[Annotated[str, scalar(_mount_path)], Volume], Sets(fields.MOUNTS)] = Field(
        default={}, description="By mount path: a volume source, with optional readOnly and subPath"
    )
    env_from: Annotated[list[EnvFrom], Adds(fields.ENV_FROM)] = Field(
        default=[], description="Added to the container's own"
    )
    image_pull_policy: Annotated[PullPolicy | None, Sets(fields.PULL_POLICY.kind)] = None

    @field_validator("env", mode="before")
    @classmethod
    def _is_no_list(cls, env: Json) -> Json:
        if isinstance(env, list):
            raise ValueError("here env is a map, not a list as in a pod. Write each entry as NAME: value.")
        return env

    @field_validator("volumes")
    @classmethod
    def _paths_differ(cls, volumes: dict[str, Volume]) -> dict[str, Volume]:
        if len(set(map(values.plain_path, volumes))) < len(volumes):
            raise ValueError("two of these are one path, spelt in two ways. Keep one.")
        return volumes


class PodSettings(ContainerSettings):
    """What any pod can be given, a RayJob's submitter too."""

    NOT_HERE: ClassVar[dict[str, str]] = dict.fromkeys(
        (*_HARDWARE_KEYS, "shm", "hideGpus", "perAccelerator", "rayStartParams", "topologySpreadConstraints"),
        "a submitter runs no Ray node. Move it to head or worker.",
    )

    service_account: FillableName | None = None
    tolerations: list[Toleration] = []
    image_pull_secrets: list[PullSecret] = Field(default=[], description="Added to the pod's own")
    node_selector: Annotated[dict[LabelKey, FillableLabelValue], Sets(fields.NODE_SELECTOR)] = {}
    priority_class_name: Annotated[FillableName | None, Sets(fields.PRIORITY_CLASS.kind)] = None
    runtime_class_name: Annotated[FillableName | None, Sets(fields.RUNTIME_CLASS.kind)] = None
    scheduler_name: Annotated[FillableName | None, Sets(fields.SCHEDULER.kind)] = None
    labels: Annotated[dict[MetadataKey, FillableLabelValue], Sets(fields.LABELS)] = {}
    annotations: Annotated[dict[MetadataKey, FillableText], Sets(fields.ANNOTATIONS)] = {}
    devices: Annotated[dict[Annotated[str, scalar(_device)], Text], Sets(fields.LIMITS)] = Field(
        default={}, description="Huge pages, and extended resources other than accelerators"
    )
    preferred_node_labels: dict[LabelKey, FillableLabelValue] = Field(default={}, description="Preferred node affinity")
    avoid_node_labels: dict[LabelKey, LabelValues] = Field(
        default={}, description="Required node affinity: not on nodes with this value, or any in a list"
    )
    termination_grace_period_seconds: Annotated[Seconds | None, Sets(fields.GRACE_PERIOD.kind)] = None
    capabilities: Annotated[list[Annotated[str, scalar(_capability)]], Adds(fields.CAPABILITIES)] = []
    pod_security_context: Annotated[PodSecurityContext | None, Sets(fields.POD_SECURITY)] = None
    containers: dict[Annotated[str, scalar(_container_pattern)], ContainerSettings] = Field(
        default={}, description="The other containers, by name or pattern. autoscaler is KubeRay's"
    )

    @field_validator("devices")
    @classmethod
    def _amounts(cls, devices: dict[str, str]) -> dict[str, str]:
        return {name: values.device_amount(name, text) for name, text in devices.items()}


class SubmitterSettings(PodSettings):
    """What a job's submitter can be given."""

    accelerator: Annotated[values.Accelerator, scalar(values.no_accelerator)] | None = Field(
        default=None, description="Only none, which removes the GPUs that a client has copied to the submitter"
    )


class NodeSettings(PodSettings):
    """What a Ray node can be given once its accelerator is chosen."""

    NOT_HERE: ClassVar[dict[str, str]] = dict.fromkeys(
        _HARDWARE_KEYS,
        "`when` is tested after the accelerator is chosen, so it cannot choose one. Move it out of `when`.",
    )

    shm: Annotated[values.Shm, scalar(values.shm)] | None = Field(default=None, description="8Gi, 30% or auto")
    hide_gpus: bool | None = Field(
        default=None, description="Hide the node's GPUs from a Ray container that holds none"
    )
    ray_start_params: Annotated[
        dict[Annotated[str, scalar(_start_parameter)], Annotated[str, fillable(_shell_word)]],
        Sets(FIELD_KINDS["rayStartParams"]),
    ] = {}
    per_accelerator: Sizes = Field(default_factory=Sizes, description="The request is this times the count")
    topology_spread_constraints: list[SpreadConstraint] = Field(
        default=[], description="One for each topologyKey. With no labelSelector, it spreads the group's own pods"
    )

    @field_validator("topology_spread_constraints")
    @classmethod
    def _keys_differ(cls, constraints: list[SpreadConstraint]) -> list[SpreadConstraint]:
        if len({constraint.topology_key for constraint in constraints}) < len(constraints):
            raise ValueError("two of these have one topologyKey. Keep one.")
        return constraints


class Settings(NodeSettings):
    """All that a head or a worker can be given, the accelerator included."""

    NOT_HERE: ClassVar[dict[str, str]] = {}

    accelerator: Annotated[values.Accelerator, scalar(values.accelerator)] | None = Field(
        default=None, description="T4, A100:2, 'L4,A10G:2', 2 or none"
    )
    gpu_memory: GpuMemory | None = Field(default=None, description="Least memory on each GPU: 24GB or 20Gi")
    gpu_share: GpuMemory | None = Field(default=None, description="Part of one GPU, by its memory: 8GB")
    partition: Annotated[str, scalar(values.partition)] | None = Field(
        default=None, description="A MIG profile (1g.5gb), a TPU topology (2x2) or none"
    )
