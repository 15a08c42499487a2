"""Where an env value or a volume comes from. A source is checked at load, as a mistake would stop every pod."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator

from webhook.files import nodes
from webhook.kube import quantity
from webhook.kube.objects import Json, Object
from webhook.policy import values
from webhook.policy.placeholders import Template
from webhook.policy.schema.base import FillableName, FillableText, Strict, Text, fillable, matching, scalar
from webhook.text import listed, shown

_POD_FIELDS = ["metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName"]
_POD_FIELDS += ["status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"]
# In the volume sources that have no type of their own here, these keys are not text.
_SWITCHES = frozenset({"readOnly", "optional", "chapAuthDiscovery", "chapAuthSession", "sslEnabled"})
_NUMBERS = frozenset({"defaultMode", "mode", "expirationSeconds", "lun", "partition", "maxExpirationSeconds"})
_TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "options"})


def _mode(text: str) -> int:
    mode = nodes.resolve_scalar(text)
    if type(mode) is not int or not 0 <= mode <= 0o777:
        raise ValueError(f"{shown(text)} is not a file mode. Write one from 0000 to 0777, with its leading 0.")
    return mode


def _quantity(text: str) -> str:
    quantity.parse(text)
    return text


def _absolute_path(text: str) -> str:
    if not text.startswith("/") or ".." in text.split("/"):
        raise ValueError(f"{shown(text)} must start with / and have no '..' in it.")
    return text


def _relative_path(text: str) -> str:
    if not text or text.startswith("/") or ".." in text.split("/"):
        raise ValueError(f"{shown(text)} must be a path inside the volume, with no leading / and no '..'.")
    return text


def _typed(value: Json, key: str = "", *, is_text: bool = False) -> Json:
    if isinstance(value, dict):
        return {name: _typed(item, name, is_text=key in _TEXT_MAPS) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if is_text or key not in _SWITCHES | _NUMBERS:
        return Template.parse(value or "", str)
    if key.endswith("Seconds"):
        return values.seconds(value or "")
    typed = nodes.resolve_scalar(value)
    if type(typed) is not (bool if key in _SWITCHES else int):
        raise ValueError(f"{key} must be {'true or false' if key in _SWITCHES else 'a whole number'}.")
    return typed


def _other_source(value: Json) -> Object:
    if not isinstance(value, dict) or not value:
        raise ValueError("must be a map of this volume source's keys, as in a pod.")
    source: Object = _typed(value)
    return source


_data_key = matching(
    r"(?a)[-\w.]{1,253}", "is not a key of a Secret or ConfigMap. Use letters, digits, '-', '_' and '.'."
)
_pod_field = matching(
    "|".join([*map(re.escape, _POD_FIELDS), r"metadata\.(labels|annotations)\['[^']+'\]"]),
    f"cannot be put in env. Use metadata.labels['KEY'] or one of {listed(_POD_FIELDS)}.",
)
_container_resource = matching(
    r"(requests|limits)\.(cpu|memory|ephemeral-storage|hugepages-\w+)",
    "cannot be put in env. Write one such as limits.cpu or requests.memory.",
)

Mode = Annotated[int, scalar(_mode)]
Quantity = Annotated[str, scalar(_quantity)]
AbsolutePath = Annotated[str, fillable(_absolute_path)]
RelativePath = Annotated[str, fillable(_relative_path)]
DataKey = Annotated[str, fillable(_data_key)]
PullPolicy = Literal["Always", "IfNotPresent", "Never"]
OtherSource = Annotated[dict[str, Any], PlainValidator(_other_source), WithJsonSchema({"type": "object"})]


def _one_of(given: list[str], what: str, example: str) -> None:
    if len(given) != 1:
        found = f"has {' and '.join(given)}. Keep one" if given else f"has none. Add one, such as {example}"
        raise ValueError(f"{what} takes exactly one source, and this {found}.")


class Reference(Strict):
    """An object in the pod's namespace."""

    name: FillableName


class KeyReference(Reference):
    """One key of a Secret or a ConfigMap."""

    key: DataKey
    optional: bool | None = None


class FieldReference(Strict):
    """One field of the pod."""

    api_version: Literal["v1"] | None = None
    field_path: Annotated[str, scalar(_pod_field)]


class ResourceReference(Strict):
    """A request or a limit of a container."""

    container_name: Text | None = None
    resource: Annotated[str, scalar(_container_resource)]
    divisor: Quantity | None = None


class FileReference(Strict):
    """One key of an env file in a volume."""

    volume_name: Text
    path: RelativePath
    key: FillableText
    optional: bool | None = None


class EnvSource(Strict):
    """What goes under `valueFrom`."""

    secret_key_ref: KeyReference | None = None
    config_map_key_ref: KeyReference | None = None
    field_ref: FieldReference | None = None
    resource_field_ref: ResourceReference | None = None
    file_key_ref: FileReference | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        _one_of(list(self.to_json()), "an env value", "secretKeyRef")
        return self


class WholeReference(Reference):
    """All keys of a Secret or a ConfigMap."""

    optional: bool | None = None


class EnvFrom(Strict):
    """An entry of `envFrom`, as in a pod."""

    prefix: Text | None = None
    secret_ref: WholeReference | None = None
    config_map_ref: WholeReference | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        _one_of([key for key in self.to_json() if key != "prefix"], "an envFrom entry", "secretRef")
        return self


class Claim(Strict):
    """A PersistentVolumeClaim."""

    claim_name: FillableName
    read_only: bool | None = None


class Item(Strict):
    """One key of a Secret or a ConfigMap, as a file."""

    key: DataKey
    path: RelativePath
    mode: Mode | None = None


class _Files(Strict):
    """The keys that a Secret's volume and a ConfigMap's have in common."""

    items: list[Item] | None = None
    default_mode: Mode | None = None
    optional: bool | None = None


class ConfigMapFiles(_Files):
    """A ConfigMap's keys as files."""

    name: FillableName


class SecretFiles(_Files):
    """A Secret's keys as files."""

    secret_name: FillableName


class EmptyDir(Strict):
    """An empty folder that lasts as long as the pod."""

    medium: Text | None = None
    size_limit: Quantity | None = None


class HostPath(Strict):
    """A path on the node."""

    path: AbsolutePath
    type: (
        Literal["", "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"]
        | None
    ) = None


class Nfs(Strict):
    """An NFS export."""

    server: FillableText
    path: AbsolutePath
    read_only: bool | None = None


class Csi(Strict):
    """A volume that a CSI driver makes for the pod."""

    driver: Text
    read_only: bool | None = None
    fs_type: Text | None = None
    volume_attributes: dict[str, FillableText] | None = None
    node_publish_secret_ref: Reference | None = None


class Image(Strict):
    """The files of an OCI image."""

    reference: FillableText
    pull_policy: PullPolicy | None = None


def _bare_empty_dir(data: Json) -> Json:
    """Read `emptyDir:` with no value as a whole source."""
    return data | {"emptyDir": {}} if isinstance(data, dict) and data.get("emptyDir", {}) is None else data


class VolumeSpec(Strict):
    """One volume source, and how it is mounted."""

    read_only: bool | None = None
    sub_path: RelativePath | None = None
    persistent_volume_claim: Claim | None = None
    config_map: ConfigMapFiles | None = None
    secret: SecretFiles | None = None
    empty_dir: EmptyDir | None = None
    host_path: HostPath | None = None
    nfs: Nfs | None = None
    csi: Csi | None = None
    image: Image | None = None
    ephemeral: OtherSource | None = None
    projected: OtherSource | None = None
    downward_api: OtherSource | None = Field(default=None, alias="downwardAPI")
    aws_elastic_block_store: OtherSource | None = None
    azure_disk: OtherSource | None = None
    azure_file: OtherSource | None = None
    cephfs: OtherSource | None = None
    cinder: OtherSource | None = None
    fc: OtherSource | None = None
    flex_volume: OtherSource | None = None
    flocker: OtherSource | None = None
    gce_persistent_disk: OtherSource | None = None
    git_repo: OtherSource | None = None
    glusterfs: OtherSource | None = None
    iscsi: OtherSource | None = None
    photon_persistent_disk: OtherSource | None = None
    portworx_volume: OtherSource | None = None
    quobyte: OtherSource | None = None
    rbd: OtherSource | None = None
    scale_io: OtherSource | None = Field(default=None, alias="scaleIO")
    storageos: OtherSource | None = None
    vsphere_volume: OtherSource | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        _one_of([key for key in self.to_json() if key not in MOUNT_OPTIONS], "a volume", "persistentVolumeClaim")
        return self


MOUNT_OPTIONS = ("readOnly", "subPath")
Volume = Annotated[VolumeSpec, BeforeValidator(_bare_empty_dir)]
