"""Builders for the workloads and pods of the families other than Ray."""

import json

from tests.support.objects import ours, template

KINDS = ["PyTorchJob", "TFJob", "Dask", "Spark"]
_JOBS = {"PyTorchJob": ("pytorch", "pytorchReplicaSpecs"), "TFJob": ("tensorflow", "tfReplicaSpecs")}
SIZE = {"cpu": "1", "memory": "2Gi"}


def training_job(kind, annotations=None, *, name="demo", groups=None, requests=SIZE, limits=None, args=(), **spec):
    """The framework's container comes after a sidecar, as it is found by its name."""
    container, key = _JOBS[kind]
    pod = template(None, requests, limits, container={"name": container} | ({"args": list(args)} if args else {}))
    pod["spec"]["containers"].insert(0, {"name": "logs", "image": "busybox"})
    groups = groups or ({"Master": 1, "Worker": 2} if kind == "PyTorchJob" else {"Chief": 1, "Worker": 2, "PS": 1})
    spec[key] = {group: {"replicas": replicas, "template": pod} for group, replicas in groups.items()}
    return _object("kubeflow.org/v1", kind, name, annotations, spec)


def replica_specs(job):
    return job["spec"][_JOBS[job["kind"]][1]]


def main_of(pod):
    """In all these builders it is the last."""
    return pod["spec"]["containers"][-1]


def amounts(pod, side="requests"):
    return main_of(pod).get("resources", {}).get(side, {})


def shm_of(pod):
    names = [mount["name"] for mount in main_of(pod).get("volumeMounts", ()) if mount["mountPath"] == "/dev/shm"]
    return next((volume["emptyDir"] for volume in pod["spec"].get("volumes", ()) if volume["name"] in names), None)


def dask_part(component, *options, requests=None, limits=None):
    return template(None, requests, limits, container={"name": component, "args": ["dask", component, *options]})


def dask_cluster(annotations=None, *options, name="demo", replicas=1, **sizes):
    ports = [{"name": "tcp-comm", "port": 8786}, {"name": "http-dashboard", "port": 8787}]
    scheduler = dask_part("scheduler") | {"service": {"type": "ClusterIP", "ports": ports}}
    spec = {"scheduler": scheduler, "worker": dask_part("worker", *options, **sizes) | {"replicas": replicas}}
    return _object("kubernetes.dask.org/v1", "DaskCluster", name, annotations, spec)


def dask_group(name, annotations=None, *options, cluster="demo"):
    spec = {"cluster": cluster, "worker": dask_part("worker", *options) | {"replicas": 1}}
    return _object("kubernetes.dask.org/v1", "DaskWorkerGroup", name, annotations, spec)


def dask_pod(annotations=None, *options, component="worker", labels=None, **sizes):
    made = _object("v1", "Pod", "demo", annotations, dask_part(component, *options, **sizes)["spec"])
    made["metadata"]["labels"] = {"dask.org/component": component, "dask.org/cluster-name": "demo"} | (labels or {})
    made["metadata"]["labels"] |= {"dask.org/workergroup-name": "demo-default"} if component == "worker" else {}
    made["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a", "uid": "a"}]
    return made


def spark_pod(annotations=None, *, role="executor", gpus=0, cores="2", request="2"):
    own = {"SPARK_EXECUTOR_ID": "1", "SPARK_EXECUTOR_CORES": cores, "SPARK_EXECUTOR_MEMORY": "4096m"}
    own = own if role == "executor" else {"SPARK_DRIVER_BIND_ADDRESS": "127.0.0.1"}
    container = {"name": "named-by-a-template", "env": [{"name": name, "value": text} for name, text in own.items()]}
    limits = {"memory": "4505Mi"} | ({"nvidia.com/gpu": str(gpus)} if gpus else {})
    spec = template(None, {"cpu": request, "memory": "4505Mi"}, limits, container=container)["spec"]
    spec["containers"].insert(0, {"name": "logs", "image": "busybox"})
    made = _object("v1", "Pod", "demo", annotations, spec)
    made["metadata"]["labels"] = {"spark-role": role}
    return made


def one_of_each(annotations=None):
    """By the kind that a policy names."""
    jobs = {kind: training_job(kind, annotations) for kind in _JOBS}
    return jobs | {"Dask": dask_pod(annotations), "Spark": spark_pod(annotations)}


def _object(version, kind, name, annotations, spec):
    metadata = {"name": name} | ({"annotations": ours(annotations)} if annotations else {})
    return json.loads(json.dumps({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}))
