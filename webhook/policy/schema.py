"""The policy files' format. Every scalar arrives as the text that was typed, so `4` and `"4"` are one value."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from webhook.kube.objects import Json, Object
from webhook.policy import values
from webhook.text import shown

API_VERSION = "raypolicy.dev/v1"
PlatformName = Literal["nvidia", "gke", "eks", "eks-auto", "karpenter", "aks"]

_SCALAR = {"type": ["string", "number", "boolean"]}
_AS_SCALAR = WithJsonSchema(_SCALAR)
_AS_PAIR = WithJsonSchema({"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR, "minItems": 1, "maxItems": 2}]})


def _scalar(parse: Callable[[str], Any]) -> PlainValidator:
    def validate(value: Json) -> Any:
        if not isinstance(value, str):
            raise ValueError("give one value here." if value is None else "give one value here, not a list or a map.")
        return parse(value)

    return PlainValidator(validate)


def _pair(resource: str) -> PlainValidator:
    def validate(value: Json) -> values.Sizing:
        parts = value if isinstance(value, list) else [value]
        if not all(isinstance(part, str) for part in parts):
            raise ValueError("write a request (4) or a request and a limit ([4, 8]).")
        if isinstance(value, str) and "," in value:
            raise ValueError(f"{shown(value)} has a comma. Write a request and a limit as [4, 8], a fraction as 0.5.")
        return values.sizing(resource, parts)

    return PlainValidator(validate)


def _profile(text: str) -> str:
    if not values.is_mig_profile(text):
        raise ValueError(f"{shown(text)} is not a MIG profile. Write one such as 1g.5gb.")
    return text


def _topology(text: str) -> str:
    if not values.is_topology(text):
        raise ValueError(f"{shown(text)} is not a TPU topology. Write one such as 2x2 or 2x2x1.")
    return text


def _resource_name(text: str) -> str:
    if "/" not in text:
        raise ValueError(f"{shown(text)} is not a device plugin's resource. Write one such as nvidia.com/gpu.")
    return values.label_key(text)


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,252}", text):
        raise ValueError(f"{shown(text)} is not a name. Use ASCII letters, digits, '-', '_' and '.'.")
    return text


Name = Annotated[str, _scalar(_name), _AS_SCALAR]
Text = Annotated[str, _scalar(str), _AS_SCALAR]
ObjectName = Annotated[str, _scalar(values.object_name), _AS_SCALAR]
NamespacePattern = Annotated[str, _scalar(values.namespace_pattern), _AS_SCALAR]
LabelKey = Annotated[str, _scalar(values.label_key), WithJsonSchema({"type": "string"})]
LabelValue = Annotated[str, _scalar(values.label_value), _AS_SCALAR]
Size = Annotated[int, _scalar(partial(values.amount, "memory")), _AS_SCALAR]
Ratio = Annotated[Fraction | None, _scalar(values.ratio), _AS_SCALAR]
GpuMemory = Annotated[values.GpuMemory, _scalar(values.gpu_memory), _AS_SCALAR]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, data: Json) -> Json:
        if not isinstance(data, dict):
            return {} if data is None else data
        known = {field.alias for field in cls.model_fields.values()}
        return {key: value for key, value in data.items() if value is not None or key not in known}


class Toleration(Strict):
    key: LabelKey | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: LabelValue | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = Field(default=None, gt=-(2**63), lt=2**63)

    @model_validator(mode="after")
    def _is_valid_in_a_pod(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise ValueError("operator Exists takes no value. Remove one of them.")
        if not self.key and self.operator != "Exists":
            raise ValueError("a toleration needs a key, unless its operator is Exists.")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise ValueError("tolerationSeconds needs effect: NoExecute.")
        return self

    def to_json(self) -> Object:
        return {to_camel(name): value for name, value in self if value is not None}


class LimitRatio(Strict):
    cpu: Ratio = None
    memory: Ratio = None
    ephemeral_storage: Ratio = None


class Settings(Strict):
    cpu: Annotated[values.Sizing, _pair("cpu"), _AS_PAIR] | None = Field(
        default=None, description="4, or [request, limit]"
    )
    memory: Annotated[values.Sizing, _pair("memory"), _AS_PAIR] | None = Field(
        default=None, description="16Gi, or a pair"
    )
    ephemeral_storage: Annotated[values.Sizing, _pair("memory"), _AS_PAIR] | None = None
    accelerator: Annotated[values.Accelerator, _scalar(values.accelerator), _AS_SCALAR] | None = Field(
        default=None, description="T4, A100:2, 'L4,A10G:2', 2 or none"
    )
    gpu_memory: GpuMemory | None = Field(default=None, description="Least memory on each GPU: 24GB or 20Gi")
    partition: Annotated[str, _scalar(values.partition), _AS_SCALAR] | None = Field(
        default=None, description="A MIG profile (1g.5gb), a TPU topology (2x2) or none"
    )
    shm: Annotated[values.Shm, _scalar(values.shm), _AS_SCALAR] | None = Field(
        default=None, description="8Gi, 30% or auto"
    )
    service_account: ObjectName | None = None
    limit_ratio: LimitRatio = Field(default_factory=LimitRatio, description="limit = request x ratio; none is no limit")
    node_selector: dict[LabelKey, LabelValue] = {}
    tolerations: list[Toleration] = []
    priority_class_name: ObjectName | None = None
    hide_gpus: bool | None = Field(
        default=None, description="Hide the node's GPUs from a Ray container that holds none"
    )


class Maximum(Strict):
    cpu: Annotated[int, _scalar(partial(values.amount, "cpu")), _AS_SCALAR] | None = None
    memory: Size | None = None
    ephemeral_storage: Size | None = None
    shm: Size | None = None
    accelerators: Annotated[int, _scalar(partial(values.count, least=0)), _AS_SCALAR] | None = None


class Allow(Strict):
    accelerators: list[Text] | None = None
    service_accounts: list[ObjectName] | None = None
    max: Maximum = Field(default_factory=Maximum)


class Section(Strict):
    defaults: Settings | None = Field(
        default=None, description="Used where neither the pod nor an annotation says otherwise"
    )
    overrides: Settings | None = Field(default=None, description="Used whatever the pod and its annotations say")
    allow: Allow | None = Field(default=None, description="Bounds on the final pod; a breach is refused")


class Expression(Strict):
    key: LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[LabelValue] = []

    @model_validator(mode="after")
    def _values_fit_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError("In and NotIn need values; Exists and DoesNotExist take none.")
        return self


class PodSelector(Strict):
    match_labels: dict[LabelKey, LabelValue] = {}
    match_expressions: list[Expression] = []


class Match(Strict):
    namespaces: list[NamespacePattern] | None = None
    exclude_namespaces: list[NamespacePattern] = []
    pod_selector: PodSelector = Field(default_factory=PodSelector)


class PolicySpec(Strict):
    apply: Literal["always", "optIn", "byName"] = "always"
    mode: Literal["enforce", "audit"] = "enforce"
    priority: int = 0
    match: Match = Field(default_factory=Match)
    target_namespace: Annotated[str, _scalar(values.namespace), _AS_SCALAR] | None = None
    allow_target_namespaces: list[NamespacePattern] = []
    all: Section | None = None
    head: Section | None = None
    worker: Section | None = None
    groups: dict[str, Section | None] = Field(default={}, description="By worker group name or pattern")


class Metadata(Strict):
    name: Name
    labels: dict[str, Text] = {}
    annotations: dict[str, Text] = {}


class RayPolicy(Strict):
    api_version: Literal["raypolicy.dev/v1"]
    kind: Literal["RayPolicy"]
    metadata: Metadata
    spec: PolicySpec = Field(default_factory=PolicySpec)


class ModelSpec(Strict):
    resource: Annotated[str, _scalar(_resource_name), _AS_SCALAR] | None = None
    memory: GpuMemory | None = Field(default=None, description="The size the card is sold as: 24GB")
    usable_memory: GpuMemory | None = Field(default=None, description="What its driver reports: 23034Mi")
    ray_type: Name | None = Field(default=None, description="The name in Ray's accelerator_type")
    aliases: list[Text] = []
    mig_profiles: list[Annotated[str, _scalar(_profile), _AS_SCALAR]] | None = None
    topologies: list[Annotated[str, _scalar(_topology), _AS_SCALAR]] | None = None
    node_labels: dict[LabelKey, Annotated[list[LabelValue], Field(min_length=1)]] | None = Field(
        default=None, description="A node has this model if, for each key, its label is one of the values"
    )


class CatalogSpec(Strict):
    platform: PlatformName = "nvidia"
    mig_strategy: Literal["mixed", "single"] = Field(default="mixed", description="As set in NVIDIA's device plugin")
    available: list[Text] | None = Field(default=None, description="The models this cluster has, preferred first")
    tolerations: list[Toleration] = []
    accelerators: dict[str, ModelSpec] = {}


class AcceleratorCatalog(Strict):
    api_version: Literal["raypolicy.dev/v1"]
    kind: Literal["AcceleratorCatalog"]
    metadata: Metadata
    spec: CatalogSpec = Field(default_factory=CatalogSpec)


def json_schema() -> Object:
    """One JSON Schema for both kinds of document."""
    kinds = {kind.__name__: kind.model_json_schema() for kind in (RayPolicy, AcceleratorCatalog)}
    definitions = {name: part for schema in kinds.values() for name, part in schema.pop("$defs").items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "raypolicy policy file",
        "if": {"properties": {"kind": {"const": "AcceleratorCatalog"}}, "required": ["kind"]},
        "then": kinds["AcceleratorCatalog"],
        "else": kinds["RayPolicy"],
        "$defs": definitions,
    }
