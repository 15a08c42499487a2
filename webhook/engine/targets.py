"""The released name of `webhook.ray.targets`."""

from webhook.ray.targets import (
    CLUSTER_SPECS,
    GROUP_LABEL,
    ROLE_LABEL,
    Target,
    is_owned_by_ray,
    is_ray_resource,
    pod_target,
    targets_in,
    template_targets,
)

__all__ = [
    "CLUSTER_SPECS",
    "GROUP_LABEL",
    "ROLE_LABEL",
    "Target",
    "is_owned_by_ray",
    "is_ray_resource",
    "pod_target",
    "targets_in",
    "template_targets",
]
