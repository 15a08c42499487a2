"""Env names and metadata keys that a policy must not set, as Ray, its neighbours or raypolicy depend on them."""

_KUBERAYS_ENV = frozenset(
    {
        "FQ_RAY_IP",
        "RAY_IP",
        "RAY_ADDRESS",
        "RAY_PORT",
        "RAY_CLUSTER_NAME",
        "RAY_CLUSTER_NAMESPACE",
        "RAY_CLOUD_INSTANCE_ID",
        "RAY_NODE_TYPE_NAME",
        "RAY_DASHBOARD_ADDRESS",
        "RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE",
        "RAY_JOB_SUBMISSION_ID",
        "RAY_USAGE_STATS_KUBERAY_IN_USE",
        "RAY_USAGE_STATS_EXTRA_TAGS",
        "RAY_REDIS_ADDRESS",
        "REDIS_PASSWORD",
        "REDIS_USERNAME",
        "RAY_external_storage_namespace",
        "RAY_enable_autoscaler_v2",
        "RAY_AUTH_MODE",
        "RAY_AUTH_TOKEN",
    }
)
_OUR_ENV = {
    "RAY_OVERRIDE_RESOURCES": "raypolicy, from the pod's size",
    "RAY_OVERRIDE_LABELS": "raypolicy, from the accelerator",
    "NVIDIA_VISIBLE_DEVICES": "raypolicy, for hideGpus",
}
_DOMAINS = {"ray.io": "Ray", "kueue.x-k8s.io": "Kueue", "raypolicy.dev": "raypolicy"}
_KEYS = {
    "app.kubernetes.io/name": "KubeRay",
    "app.kubernetes.io/created-by": "KubeRay",
    "kubernetes.io/limit-ranger": "the API server",
}


def is_kuberays_env(name: str) -> bool:
    return name in _KUBERAYS_ENV or name.startswith("KUBERAY_")


def owner_of_env(name: str) -> str | None:
    if is_kuberays_env(name):
        return "KubeRay"
    return "raypolicy" if name.startswith("RAYPOLICY_") else _OUR_ENV.get(name)


def owner_of_key(key: str) -> str | None:
    """For a label or an annotation."""
    prefix = "." + key.rpartition("/")[0]
    return next((owner for domain, owner in _DOMAINS.items() if prefix.endswith("." + domain)), _KEYS.get(key))
