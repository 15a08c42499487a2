"""Env names and metadata keys that a policy must not set, as Ray or KubeRay depends on their values."""

_KUBERAYS_ENV = """
    KUBERAY_* FQ_RAY_IP RAY_IP RAY_ADDRESS RAY_PORT RAY_CLUSTER_NAME RAY_CLUSTER_NAMESPACE RAY_CLOUD_INSTANCE_ID
    RAY_NODE_TYPE_NAME RAY_DASHBOARD_ADDRESS RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE RAY_JOB_SUBMISSION_ID
    RAY_USAGE_STATS_KUBERAY_IN_USE RAY_USAGE_STATS_EXTRA_TAGS RAY_REDIS_ADDRESS REDIS_PASSWORD REDIS_USERNAME
    RAY_external_storage_namespace RAY_enable_autoscaler_v2 RAY_AUTH_MODE RAY_AUTH_TOKEN
"""
ENV = dict.fromkeys(_KUBERAYS_ENV.split(), "KubeRay") | {
    "RAY_OVERRIDE_RESOURCES": "raypolicy, from the pod's size",
    "RAY_OVERRIDE_LABELS": "raypolicy, from the accelerator",
}
# KubeRay 1.8 derives these from a cluster's options. A released policy may set them, so they get only a warning.
DERIVED_ENV = {
    "RAY_gcs_storage": "gcsFaultToleranceOptions",
    "RAY_gcs_storage_path": "gcsFaultToleranceOptions",
    "RAY_ENABLE_K8S_TOKEN_AUTH": "authOptions",
}
KEYS = {"ray.io/": "Ray", "app.kubernetes.io/name": "KubeRay", "app.kubernetes.io/created-by": "KubeRay"}
