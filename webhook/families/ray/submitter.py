"""A RayJob's submitter, whose template exists only if its author wrote one or a setting needs one."""

from collections.abc import Callable, Iterable, Sequence

from webhook.families.ray.fields import JOB_KINDS, SUBMITTER_CONTAINER
from webhook.families.ray.pod_set import RayPodSet
from webhook.hardware import holding
from webhook.hardware.claims import Inventory
from webhook.kinds.pod_sets import PodSet, faults_in
from webhook.kinds.workload_kind import WorkloadKind, as_texts
from webhook.kube.editor import Editor
from webhook.kube.fields import Field
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Json, Object, dig, labels_of, text_at
from webhook.notes import Note
from webhook.policy.annotations import keys_for_starter
from webhook.policy.rules import SUBMITTER, Policy
from webhook.record.authorship import Authorship
from webhook.record.format import has_record

_IMAGE = ("spec", "containers", 0, "image")
# Returns the group to store, given the incoming pod set and the stored one.
Decide = Callable[[PodSet, PodSet | None], Object]


class _SubmitterPodSet(RayPodSet):
    __slots__ = ()
    is_node = False

    def store(self, editor: Editor) -> None:
        editor.set(self.path, self.pod)

    def operator_owns(self, field: Field) -> None:
        return None

    def operator_would_write(self, template: Object) -> bool:
        return bool(normalized(template) == normalized(_generated(dig(template, _IMAGE))))


class Submitter:
    """The submitter of one version of a Ray resource. Only a job has one."""

    def __init__(self, kind: WorkloadKind, resource: Object) -> None:
        self._kind, self._resource, self._cluster = kind, resource, kind.cluster_path(resource)
        job = self._cluster[:-1]
        # Where the template is or would be.
        self._path = (*job, "submitterPodTemplate") if kind.resource.kind in JOB_KINDS else ()
        # In the other modes the submitter is a sidecar, or there is none.
        mode = text_at(resource, *job, "submissionMode") if self._path else None
        self.has_pod, self._is_sidecar = mode in ("", "K8sJobMode"), mode == "SidecarMode"

    @property
    def _head_image(self) -> str:
        return text_at(self._resource, *self._cluster, "headGroupSpec", "template", *_IMAGE)

    def pod_set(self) -> PodSet | None:
        """Return the submitter as a group, with KubeRay's own template if the job gives none.

        A job with a clusterSelector and no template has none, as the image is then unknown.
        """
        kind, resource = self._kind, self._resource
        if not self._path or ((template := dig(resource, self._path)) is None and not self._head_image):
            return None
        group = {"template": _generated(self._head_image) if template is None else template}
        shared = RayPodSet.shared_in(resource, dig(resource, self._cluster))
        values = group, self._path, as_texts(labels_of(template)), shared, kind.is_owned(resource)
        return _SubmitterPodSet(kind.family, SUBMITTER, "", *values, is_bare=True, is_generated=template is None)

    def idle_sections(self, policies: Iterable[Policy]) -> list[Note]:
        """Warn of each policy whose section for the submitter cannot reach this one."""
        why = "in SidecarMode the submitter is KubeRay's container in the head pod. Use K8sJobMode"
        shaping = (policy for policy in policies if self._is_sidecar and policy.shapes_submitter)
        return [Note(f"policy {policy.name} ({SUBMITTER}): no effect, as {why}.") for policy in shaping]

    def is_of_interest(self, old: Object | None, policies: Sequence[Policy], inventory: Inventory) -> bool:
        """Whether a policy, an annotation or a record concerns the submitter. Most are not even read."""
        if not self._path:
            return False
        if any(policy.shapes_submitter for policy in policies):
            return True
        template, stored = dig(self._resource, self._path), dig(old, self._path)
        if dig(template, ("spec", "priorityClassName")) and any(SUBMITTER in policy.roles for policy in policies):
            return True
        if template and policies and (own := self.pod_set()) and holding.has_accelerator(own, inventory):
            return True
        is_recorded = has_record(template) or has_record(stored)
        return is_recorded or any(map(keys_for_starter, (self._resource, template, stored)))

    def render(
        self, editor: Editor, old: Object | None, decide: Decide, warnings: list[Note]
    ) -> tuple[PodSet, PodSet] | None:
        """Write the template to store. On an update of one with a record, return it before and after."""
        pod_set, stored, result = self.pod_set(), None, None
        if pod_set and self.has_pod:
            earlier = Submitter(self._kind, old) if old else None
            stored = earlier.pod_set() if earlier and earlier.has_pod else None
            if earlier and stored and self._head_image != earlier._head_image and _is_ours_alone(pod_set):
                template = Editor(pod_set.pod)
                template.set(_IMAGE, self._head_image)
                pod_set = pod_set.with_pod(template.document)
            rendered = pod_set.with_document(decide(pod_set, stored))
            if has_record(rendered.pod) or not _is_ours_alone(pod_set):
                result = rendered
        elif pod_set and not _is_ours_alone(pod_set):
            # KubeRay refuses a template in the other modes, so one that only raypolicy wrote has to go.
            result = pod_set
        elif self.has_pod and (old is None or keys_for_starter(self._resource) != keys_for_starter(old)):
            text = "its settings are not applied, as its image is not known for a job with a clusterSelector"
            warnings.append(Note(f"submitter: {text}. Give the job a submitterPodTemplate."))
        if (result and result.pod) != dig(self._resource, self._path):
            if result:
                result.store(editor)
            else:
                editor.remove(self._path, keep=len(self._path) - 1)
        new = result or Submitter(self._kind, editor.document).pod_set()
        return (stored, new) if stored and new and (has_record(stored.pod) or has_record(new.pod)) else None


def _is_ours_alone(pod_set: PodSet) -> bool:
    return pod_set.is_generated or (
        has_record(pod_set.pod) and not faults_in(pod_set) and Authorship.read(pod_set).authored.is_generated
    )


def _generated(image: Json) -> Object:
    """Return KubeRay's own submitter template. KubeRay fills in the command and env of a submitter that has none."""
    resources = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    container = {"name": SUBMITTER_CONTAINER, "image": image, "resources": resources}
    return {"spec": {"containers": [container], "restartPolicy": "Never"}}
