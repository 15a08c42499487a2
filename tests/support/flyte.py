"""RayJobs in the shape that Flyte's Ray plugin gives them. They are written from its source, and are not recordings."""

from copy import deepcopy

from tests.support.objects import GPU, ours, requiring

FILLED_IN = {"cpu": "100m", "memory": "500Mi"}
WORKFLOW = {"apiVersion": "flyte.lyft.com/v1alpha1", "kind": "FlyteWorkflow", "name": "run", "uid": "workflow"}
LABELS = {"project": "vision", "domain": "development", "execution-id": "run", "task-name": "train"}


def task_job(annotations=None, *, size=FILLED_IN, gpus=0, device=None, on_templates=None, shm=None, workers=2):
    """The task's one pod, copied to the head, the workers and the submitter. `device` is a node label and its value."""
    amounts = dict(size) | ({GPU: str(gpus)} if gpus else {})
    container = {"image": "task:1", "resources": {"requests": amounts, "limits": dict(amounts)}}
    spec = {"restartPolicy": "Never", "serviceAccountName": "default"}
    if device:
        key, value = device
        spec["affinity"] = requiring({key: [value]})
        spec["tolerations"] = [{"key": key, "operator": "Equal", "value": value, "effect": "NoSchedule"}]
    if shm:
        spec["volumes"] = [{"name": "flyte-shared-memory", "emptyDir": {"medium": "Memory", "sizeLimit": shm}}]
        container["volumeMounts"] = [{"name": "flyte-shared-memory", "mountPath": "/dev/shm"}]
    metadata = {"labels": LABELS, "annotations": {"primary_container_name": "ray-task"} | ours(annotations)}

    def pod(name, **more):
        own = metadata | {"annotations": ours(on_templates) | metadata["annotations"]}
        return deepcopy({"metadata": own, "spec": spec | {"containers": [container | {"name": name} | more]}})

    parameters = {"node-ip-address": "$MY_POD_IP", "disable-usage-stats": "true"}
    counts = dict.fromkeys(("replicas", "minReplicas", "maxReplicas"), workers)
    cluster = {
        "enableInTreeAutoscaling": False,
        "headGroupSpec": {"rayStartParams": parameters | {"dashboard-host": "0.0.0.0"}, "template": pod("ray-head")},
        "workerGroupSpecs": [
            {"groupName": "gpu", **counts, "rayStartParams": parameters, "template": pod("ray-worker")}
        ],
    }
    job = {"entrypoint": "pyflyte-execute", "shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": 3600}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        "metadata": deepcopy(metadata) | {"name": "demo", "ownerReferences": [WORKFLOW]},
        "spec": job | {"rayClusterSpec": cluster, "submitterPodTemplate": pod("ray-task", args=["pyflyte-execute"])},
    }
