"""A Ray pod or group as it is read: what KubeRay adds to it, and what Ray is told beside its template."""

from collections.abc import Collection, Mapping

from webhook.families.ray import fields, start
from webhook.families.ray.fields import AUTOSCALER, AUTOSCALER_OPTIONS
from webhook.kinds.pod_sets import HEAD, PodSet, PodSetDraft
from webhook.kinds.told import Told
from webhook.kube import shape
from webhook.kube.draft import Change
from webhook.kube.editor import Editor
from webhook.kube.fields import Field
from webhook.kube.named_items import last_named
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Json, Object, Path, dig, map_at, text_at
from webhook.kube.pods import account_in

_COLLECTOR = "ray-history-collector"
# KubeRay keeps this many characters from the end of a cluster's name when it names the autoscaler's account.
_NAME_LENGTH = 50


class RayPodSet(PodSet):
    """A head or a worker. `shared` is a `Cluster`."""

    __slots__ = ()
    shared_by_pods, group_shape, group_labels = fields.Cluster(), fields.GROUP_SHAPE, fields.GROUP_LABELS

    def main_index(self) -> int:
        """Find the Ray container. KubeRay takes a template's first, but a mesh proxy may precede that one in a pod."""
        if self.is_template or len(containers := self.document["spec"]["containers"]) == 1:
            return 0
        for index, container in enumerate(containers):
            if last_named(container.get("env") or [], fields.GENERATED_COMMAND.key) is not None:
                return index
        return 0

    def path_to(self, inner: Path) -> Path:
        return self.path[:-1] + inner if inner[:1] == (AUTOSCALER_OPTIONS,) else super().path_to(inner)

    def store(self, editor: Editor) -> None:
        """Write a group back, and return to the cluster's spec the autoscaler's options that a head was lent."""
        editor.set(self.path, {key: value for key, value in self.document.items() if key != AUTOSCALER_OPTIONS})
        options = (*self.path[:-1], AUTOSCALER_OPTIONS)
        if self.role != HEAD or shape.faults(dig(editor.document, options), dict):
            return
        for key in fields.AUTOSCALER_KEYS:
            if (value := dig(self.document, (AUTOSCALER_OPTIONS, key))) is not None:
                editor.set((*options, key), value)
            elif dig(editor.document, (*options, key)) is not None:
                editor.remove((*options, key), keep=len(options) - 1)

    @staticmethod
    def shared_in(workload: Object, cluster: Json) -> fields.Cluster:
        return fields.Cluster.of(workload, cluster)

    def render_inputs(self, changes: Collection[Change] | None) -> Json:
        """Return the group's labels, which decide what policies match, and what the changes were worked out from."""
        launch = start.overwrites_command(self), start.is_resized_in_place(self)
        beside = None if changes is None else self.beside_template(self.document)
        is_told = any(map(start.resources_set_by, changes or ()))
        has_autoscaler = self.role == HEAD and changes is not None and self.shared.autoscales
        autoscaler = has_autoscaler, normalized(self.sized_containers())
        sets_tls_twice = self.shared.has_tls and any(self.operator_owns(change.field) for change in changes or ())
        return map_at(self.document, "labels"), launch if is_told else None, beside, autoscaler, sets_tls_twice

    def declares_type(self, name: str) -> bool:
        pod = PodSetDraft(self)
        return start.TYPE_PREFIX + name in start.on_node(pod).advertised or start.Start.of(pod).type_label == name

    def operator_owns(self, field: Field) -> Told | None:
        if self.shared.has_tls and field.of_main in fields.TLS_FIELDS and field.kind.container in ("", AUTOSCALER):
            return Told("KubeRay writes that itself under tlsOptions, and rejects a second", "Leave one of them out.")
        return None

    def beside_template(self, group: Json) -> Json:
        maps = [dig(group, (key,)) or {} for key in fields.BESIDE_TEMPLATE]
        return [*maps, dig(group, ("numOfHosts",)) or 1, normalized(map_at(group, AUTOSCALER_OPTIONS))]

    def without_our_entries(self, change: Change, value: Json) -> Json:
        """Take raypolicy's amounts out of a JSON map of Ray resources."""
        field, old, new, _ = change
        if field not in (fields.CUSTOM_RESOURCES, fields.RESOURCE_OVERRIDES):
            return value
        before, after, now = (start.resource_map(field, version) or {} for version in (old, new, value))
        ours = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name) == now.get(name)}
        if not ours:
            return value
        rest = {name: amount for name, amount in now.items() if name not in ours}
        rest |= {name: before[name] for name in ours if name in before}
        return old if rest == before else start.spelled(field, rest)

    def operator_wrote_container(self, container: Object) -> bool:
        """Know KubeRay's containers by name, as a pod has no other sign of them."""
        name = container.get("name")
        if self.is_template:
            # In SidecarMode, a RayJob's submitter is already in the template of the cluster that the job makes.
            return self.is_owned and self.role == HEAD and name == fields.SUBMITTER_CONTAINER
        if self.role == HEAD and name == AUTOSCALER:
            own = normalized(map_at(container, "resources"))
            return bool(own == normalized(dict.fromkeys(("requests", "limits"), fields.AUTOSCALER_SIZE)))
        if self.role == HEAD:
            return name in (fields.SUBMITTER_CONTAINER, _COLLECTOR)
        return name == _COLLECTOR or (name == "wait-gcs-ready" and not container.get("restartPolicy"))

    def operator_wrote_account(self, account: str) -> bool:
        """Know the account that KubeRay makes for a head pod's autoscaler, which is named after the cluster."""
        cluster = text_at(self.pod, "metadata", "labels", self.family.labels.workload)[-_NAME_LENGTH:]
        return runs_autoscaler(self) and account == (cluster if cluster[:1].isalpha() else "r" + cluster[1:])

    def operator_adds_shm(self) -> bool:
        """KubeRay adds the volume unless the object store is sent to another folder."""
        return self.is_template and dig(self.document, ("rayStartParams", "plasma-directory")) is None

    def added_containers(self) -> Mapping[str, Path]:
        return {AUTOSCALER: (AUTOSCALER_OPTIONS,)} if self.is_template and self.role == HEAD else {}

    def sized_containers(self) -> list[Object]:
        size = map_at(self.document, AUTOSCALER_OPTIONS, "resources") if self.shared.autoscales else None
        return [{"name": AUTOSCALER, "resources": size}] if size else []

    def bound_account(self, stored: Object | None = None) -> str | None:
        """Return an autoscaling head's account, as KubeRay writes the autoscaler's RoleBinding only once."""
        is_bound = runs_autoscaler(self) or (self.role == HEAD and dig(stored, ("spec", "enableInTreeAutoscaling")))
        return account_in(map_at(self.pod, "spec")) if is_bound else None


def runs_autoscaler(pod_set: PodSet) -> bool:
    """Whether a pod is a head pod with the autoscaler's container."""
    is_head_pod = pod_set.role == HEAD and not pod_set.is_template
    return is_head_pod and any(container.get("name") == AUTOSCALER for container in pod_set.pod["spec"]["containers"])
