"""The real training operator, Dask operator, torchrun, Dask and Spark, beside a control plane with its neighbours."""

import base64
import json
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml
from kubernetes.utils import parse_quantity

from tests.support.families import main_of
from tests.support.go_tools import TRAINING_OPERATOR
from tests.support.neighbours import account_with_role, define, documents_in
from tests.support.network import is_isolated
from tests.support.processes import Process, free_port
from tests.support.tools import frameworks, java, tool

TRAINER = "system:serviceaccount:kubeflow:training-operator"


def _with_folder_at(place, folder):
    """The start of a command that alone sees a folder at another place."""
    return ["unshare", "--mount", "sh", "-c", f'mount -n --bind "$0" {place} && exec "$@"', folder]


@contextmanager
def training_operator(plane):
    """With its own role and its validating webhooks. It reads its certificate under /tmp, so it gets one of its own."""
    role = plane.create(documents_in(TRAINING_OPERATOR.folder / "role.yaml")[0])["metadata"]["name"]
    kubeconfig = account_with_role(plane, "kubeflow", "training-operator", role)
    own, port = plane.folder / "training-operator", free_port()
    (certificates := own / "k8s-webhook-server/serving-certs").mkdir(parents=True)
    for file in (TRAINING_OPERATOR.program, plane.folder / "ca.crt"):
        shutil.copy(file, own)
    (own / "kubeconfig").write_text(kubeconfig.read_text().replace(str(plane.folder), "/tmp"))
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "training-operator-webhook-cert"}}
    secret = plane.create(secret, "kubeflow")
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "training-operator"}}
    plane.create(service | {"spec": {"ports": [{"port": port}]}}, "kubeflow")
    (registration,) = documents_in(TRAINING_OPERATOR.folder / "manifests.yaml")
    for webhook in registration["webhooks"]:
        webhook["clientConfig"]["service"] |= {"name": "training-operator", "namespace": "kubeflow", "port": port}
    registration = plane.create(registration | {"metadata": {"name": "validator.training-operator.kubeflow.org"}})
    flags = ["--kubeconfig=/tmp/kubeconfig", "--enable-scheme=pytorchjob", "--enable-scheme=tfjob"]
    flags += [f"--webhook-server-port={port}", "--metrics-bind-address=0", "--health-probe-bind-address=0"]
    operator = Process([*_with_folder_at("/tmp", own), "/tmp/training-operator", *flags], own / "log")
    try:
        # The kubelet's part: the Secret is a volume.
        for name, content in operator.wait_until(lambda: plane.get(secret).get("data"), "its certificate").items():
            (certificates / name).write_bytes(base64.b64decode(content))
        probe = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": "probe"}}
        probe["spec"] = {"tfReplicaSpecs": {"Worker": {}}}
        path = "/apis/kubeflow.org/v1/namespaces/kube-system/tfjobs?dryRun=All"
        operator.wait_until(lambda: "must be specified" in plane.send("POST", path, probe).text, "its webhook")
        yield operator
    finally:
        operator.kill()
        plane.delete(registration)


def processes_that_torchrun_starts(pod, folder):
    """Run the real command of a job's only pod, with the operator's env, and count the processes of its train.py."""
    assert is_isolated()  # torchrun listens on every address.
    (folder / "train.py").write_text("import os\nopen(f'rank-{os.getpid()}', 'w')\n")
    environment = {entry["name"]: entry["value"] for entry in main_of(pod)["env"] if "value" in entry}
    environment |= {"PET_MASTER_ADDR": "127.0.0.1", "PET_MASTER_PORT": str(free_port()), "HOME": str(folder)}
    environment["PATH"] = os.pathsep.join([str(Path(tool("torchrun")).parent), os.environ["PATH"]])
    ran = subprocess.run(main_of(pod)["args"], env=environment, cwd=folder, capture_output=True, text=True, timeout=180)
    assert ran.returncode == 0, ran.stderr
    return len(list(folder.glob("rank-*")))


def dask_definitions():
    (chart,) = frameworks().parent.glob("lib/*/site-packages/dask_kubernetes/operator/deployment/helm/*/crds")
    return chart.glob("*.yaml")


@contextmanager
def dask_operator(plane):
    define(plane, dask_definitions())
    kubeconfig = account_with_role(plane, "dask-system", "dask-operator", "cluster-admin")
    command = [frameworks() / "kopf", "run", "-m", "dask_kubernetes.operator.controller", "-A", "--standalone"]
    operator = Process(command, plane.folder / "dask-operator.log", env=_environment(kubeconfig, plane.folder))
    try:
        yield operator
    finally:
        operator.kill()


def sizes_that_dask_takes(pod, folder):
    """Run a pod's real `dask worker`, and return the threads and the memory limit that its scheduler is told of.

    The kubelet's part is played by a cgroup folder that holds the container's limits.
    """
    container = pod["spec"]["containers"][0]
    limits = {name: parse_quantity(amount) for name, amount in container["resources"].get("limits", {}).items()}
    cpu = {"cpu.cfs_quota_us": limits["cpu"] * 100_000 if "cpu" in limits else -1, "cpu.cfs_period_us": 100_000}
    files = {f"cpu,cpuacct/{name}": value for name, value in cpu.items()}
    for name, value in (files | {"memory/memory.limit_in_bytes": limits.get("memory", 2**62)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(str(int(value)))
    address, environment = f"tcp://127.0.0.1:{free_port()}", _environment("", folder)
    scheduler = ["dask", "scheduler", "--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--host={address}"]
    worker = [*_with_folder_at("/sys/fs/cgroup", folder), *container["args"], address, "--host=127.0.0.1"]
    question = (
        "import sys, json, distributed; client = distributed.Client(sys.argv[1]); client.wait_for_workers(1, 90);"
        "(one,) = client.scheduler_info()['workers'].values();"
        "print(json.dumps([one['nthreads'], one['memory_limit']]))"
    )
    with ExitStack() as stack:
        for command in (scheduler, worker):
            stack.callback(Process(command, folder / "log", env=environment, cwd=folder).kill)
        answer = subprocess.run(["python", "-c", question, address], env=environment, capture_output=True, text=True)
    assert answer.returncode == 0, answer.stderr + (folder / "log").read_text()
    return tuple(json.loads(answer.stdout))


def spark_submit(team, folder, mode, settings, pod_template=None):
    """Start the real spark-submit. In `client` mode it is the driver too, and creates the executors' pods itself."""
    settings = {
        "kubernetes.namespace": team.namespace,
        "kubernetes.container.image": "spark:4.1.4",
        "kubernetes.submission.waitAppCompletion": "false",
        "driver.host" if mode == "client" else "app.name": "127.0.0.1" if mode == "client" else "demo",
        "ui.enabled": "false",
    } | settings
    if pod_template:
        (folder / "template.yaml").write_text(yaml.safe_dump(pod_template))
        settings["kubernetes.driver.podTemplateFile"] = folder / "template.yaml"
    (folder / "app.py").write_text("import time, pyspark\npyspark.SparkContext()\ntime.sleep(600)\n")
    command = ["spark-submit", f"--master=k8s://{team.plane.url}", f"--deploy-mode={mode}"]
    command += [f"--conf=spark.{key}={value}" for key, value in settings.items()]
    command.append(folder / "app.py" if mode == "client" else "local:///opt/app.py")
    environment = _environment(team.plane.kubeconfig, folder) | {"SPARK_LOCAL_IP": "127.0.0.1"}
    environment |= {"PYSPARK_PYTHON": str(frameworks() / "python"), "SPARK_LOCAL_DIRS": str(folder)}
    return Process(command, folder / f"spark-{free_port()}.log", env=environment, cwd=folder)


def _environment(kubeconfig, home):
    path = os.pathsep.join([str(frameworks()), str(Path(java()).parent), os.environ["PATH"]])
    return {"PATH": path, "KUBECONFIG": str(kubeconfig), "HOME": str(home)}
