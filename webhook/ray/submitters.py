"""A RayJob's submitter: the pod that hands the job to its cluster."""

from webhook.kube.meaning import meaning
from webhook.kube.objects import Json, Object, Path, as_text, dig, map_at, text_at
from webhook.ray.targets import SUBMITTER, Cluster, Target, cluster_path, is_ray_resource, targets_in

_TEMPLATE = "submitterPodTemplate"
_IMAGE = ("spec", "containers", 0, "image")


def template_path(resource: Object) -> Path | None:
    job = _job_path(resource)
    return job and (*job, _TEMPLATE)


def has_own_pod(resource: Object) -> bool:
    """In the other submission modes, the submitter is a sidecar or there is none."""
    job = _job_path(resource)
    return job is not None and text_at(resource, *job, "submissionMode") in ("", "K8sJobMode")


def head_image(resource: Object) -> str:
    return text_at(resource, *cluster_path(resource), "headGroupSpec", "template", *_IMAGE)


def target_of(resource: Object) -> Target | None:
    """The submitter as a group with one template. With no template of its own, that is the one KubeRay would use."""
    path = template_path(resource)
    if path is None:
        return None
    template, image = dig(resource, path), head_image(resource)
    if template is None and not image:
        return None
    labels = {key: as_text(value) for key, value in map_at(template, "metadata", "labels").items()}
    group = {"template": generated(image) if template is None else template}
    return Target(SUBMITTER, "", group, path, labels, Cluster.of(resource), is_generated=template is None)


def every_target(document: Object) -> list[Target]:
    """The Ray pods or templates in an object, and its submitter."""
    submitter = target_of(document) if is_ray_resource(document) and has_own_pod(document) else None
    return [*targets_in(document), *([submitter] if submitter else [])]


def generated(image: Json) -> Object:
    """KubeRay's own template. It fills in the command and the env of any submitter that has no command."""
    resources = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    container = {"name": "ray-job-submitter", "image": image, "resources": resources}
    return {"spec": {"containers": [container], "restartPolicy": "Never"}}


def is_generated(template: Object) -> bool:
    return bool(meaning(template) == meaning(generated(dig(template, _IMAGE))))


def _job_path(resource: Object) -> Path | None:
    return cluster_path(resource)[:-1] if resource["kind"] in ("RayJob", "RayCronJob") else None
