"""Tells the author of an accepted edit what it does to the pods that run now."""

from collections.abc import Sequence

from webhook import kueue
from webhook.kube.objects import Object, text_at
from webhook.ray import targets
from webhook.ray.targets import Target
from webhook.text import listed


def of_edit(resource: Object, edits: Sequence[tuple[Target, Target]], *, was_admitted: bool) -> str | None:
    """`edits` are the groups that changed, each as it was and as it will be stored."""
    if not edits or any(targets.suspension(resource)) or targets.is_finished(resource):
        return None
    edit = f"the edit of {listed(new.title for _, new in edits)}"
    kind, strategy = resource["kind"], text_at(resource, "spec", "upgradeStrategy", "type")
    is_watched = not (kueue.is_elastic(resource) or targets.is_owned_by_ray(resource))
    if is_watched and was_admitted and any(kueue.notices(old.pod, new.pod) for old, new in edits):
        return f"{edit} will restart all pods: Kueue stops the workload and queues it again."
    if kind == "RayService" and strategy != "None":
        return f"{edit} will restart all pods: KubeRay starts a second cluster, and then moves the service to it."
    if kind == "RayCluster" and strategy == "Recreate":
        return f"{edit} will restart all pods, as the upgradeStrategy is Recreate."
    later = {
        "RayCluster": "New pods get it, so delete those that should have it.",
        "RayJob": "The job's cluster stays as it was made. The next one, after a retry or a resume, gets it.",
        "RayService": "With the upgradeStrategy None, the service's cluster stays as it was made.",
        "RayCronJob": "The next job gets it.",
    }
    return f"{edit} will not reach the pods that run now. {later[kind]}"
