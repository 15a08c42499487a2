"""The real KubeRay operator, Kueue and controller manager on a control plane, and the kubelet's small part."""

import base64
import json
import re
import socket
import threading
from contextlib import contextmanager, suppress

import pytest
import yaml

from tests.support import network
from tests.support.certificates import write_certificates
from tests.support.control_plane import ControlPlane
from tests.support.go_tools import APPWRAPPER, JOBSET, KUBERAY, KUEUE, LWS, MPI_OPERATOR, TRAINER, TRAINING_OPERATOR
from tests.support.nodes import add_node
from tests.support.objects import GPU
from tests.support.processes import Process, free_port, wait_for
from tests.support.team import EFA, KUEUE_API, PRODUCT, PRODUCTS, kueue_object
from tests.support.tools import tool

OPERATOR = "system:serviceaccount:ray-system:kuberay-operator"
_FRAMEWORKS = ["ray.io/rayjob", "ray.io/raycluster", "ray.io/rayservice", "workload.codeflare.dev/appwrapper"]
_FRAMEWORKS += ["kubeflow.org/pytorchjob", "kubeflow.org/tfjob"]
_QUEUED = re.compile(r"-ray-io-|-kueue-x-|-(pytorch|tf)job$")
_GENERAL_FRAMEWORKS = ["batch/job", "pod", "deployment", "statefulset", "jobset.x-k8s.io/jobset", "kubeflow.org/mpijob"]
_GENERAL_FRAMEWORKS += ["leaderworkerset.x-k8s.io/leaderworkerset", "trainer.kubeflow.org/trainjob"]
_ALL_QUEUED = re.compile(
    _QUEUED.pattern + r"|-(job|pod|deployment|statefulset|jobset|mpijob|leaderworkerset|trainjob)$"
)
# By the API group of its configuration.
GENERAL_CONTROLLERS = {"jobset.x-k8s.io": JOBSET, "lws.x-k8s.io": LWS, "trainer.kubeflow.org": TRAINER}
_RBAC = "rbac.authorization.k8s.io"


@contextmanager
def ecosystem(folder, kuberay=KUBERAY, *, serves_all=False):
    """One node and one flavor for each of three GPU models. Only a pod that Kueue has admitted gets past the taint.

    `serves_all` adds the controllers of the general kinds, and has Kueue queue those kinds.
    """
    if not network.is_isolated():
        pytest.exit("The operator calls each Ray dashboard, so these need a network of their own: make ecosystem-test")
    network.raise_loopback()
    plane = ControlPlane(folder)
    kubelet = Kubelet(plane)
    try:
        plane.start()
        plane.start_scheduler()
        start_operator(plane, kuberay)
        for name, module in GENERAL_CONTROLLERS.items() if serves_all else ():
            start_general_controller(plane, name, module)
        start_kueue(plane, serves_all=serves_all)
        start_controllers(plane)
        kubelet.start()
        add_node(plane, "cpu", {"pool": "system"})
        for name, product in PRODUCTS.items():
            add_node(plane, name, {PRODUCT: product, "zone": "a"}, {GPU: "64", EFA: "64"}, [f"{GPU}=present"])
            tolerations = [{"key": GPU, "operator": "Equal", "value": "present", "effect": "NoSchedule"}]
            spec = {"nodeLabels": {PRODUCT: product}, "tolerations": tolerations}
            plane.create(kueue_object("ResourceFlavor", name, spec=spec))
        plane.create(kueue_object("WorkloadPriorityClass", "urgent", value=100))
        yield plane
    finally:
        kubelet.stopping.set()
        plane.stop()


def start_controllers(
    plane, controllers="garbagecollector,serviceaccount,namespace,job,deployment,replicaset,statefulset,cronjob"
):
    flags = (f"--controllers={controllers}", "--leader-elect=false", "--secure-port=0")
    start_process(plane, "controllers", [tool("kube-controller-manager"), f"--kubeconfig={plane.kubeconfig}", *flags])


def start_operator(plane, kuberay=KUBERAY):
    """Under its own account and with its own role, as in a cluster."""
    define(plane, kuberay.folder.glob("ray.io_*.yaml"))
    role = plane.create(documents_in(kuberay.folder / "role.yaml")[0])["metadata"]["name"]
    kubeconfig = account_with_role(plane, "ray-system", "kuberay-operator", role)
    flags = ("--metrics-addr=0", "--enable-leader-election=false", "--reconcile-concurrency=4")
    probes = f"--health-probe-bind-address=127.0.0.1:{free_port()}"
    start_process(plane, "kuberay", [kuberay.program, f"--kubeconfig={kubeconfig}", probes, *flags])


def start_general_controller(plane, name, module):
    """With its own role and its webhooks, which sort before raypolicy's as they do in its own install."""
    define(plane, [*module.folder.glob("*.x-k8s.io_*.yaml"), *module.folder.glob("*.kubeflow.org_*.yaml")])
    own, port = plane.folder / name, free_port()
    (certificates := own / "k8s-webhook-server/serving-certs").mkdir(parents=True)
    authority, _ = write_certificates(certificates)
    configuration = {
        "apiVersion": f"config.{name}/v1alpha1",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": f"127.0.0.1:{free_port()}"},
        "metrics": {"bindAddress": "0"},
        "leaderElection": {"leaderElect": False},
        "webhook": {"host": "127.0.0.1", "port": port} | ({} if module is TRAINER else {"certDir": str(certificates)}),
        "certManagement" if module is TRAINER else "internalCertManagement": {"enable": False},
    }
    (own / "config.json").write_text(json.dumps(configuration))
    plane.create(documents_in(module.folder / "role.yaml")[0] | {"metadata": {"name": module.name}})
    kubeconfig = account_with_role(plane, f"{module.name}-system", module.name, module.name)
    flags = (f"--kubeconfig={kubeconfig}", f"--config={own}/config.json")
    controller = start_process(plane, module.name, ["env", f"TMPDIR={own}", module.program, *flags])
    controller.wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, "its webhook")
    register(plane, module, port, authority, re.compile(""))


def register(plane, module, port, authority, paths):
    bundle = base64.b64encode(authority.certificate_pem).decode()
    for registration in documents_in(module.folder / "manifests.yaml"):
        webhooks = [
            webhook | {"clientConfig": {"url": f"https://127.0.0.1:{port}{path}", "caBundle": bundle}}
            for webhook in registration["webhooks"]
            if paths.search(path := webhook["clientConfig"]["service"]["path"])
        ]
        name = "defaulter.trainer" if module is TRAINER else module.name
        plane.create(registration | {"metadata": {"name": name}, "webhooks": webhooks})


def start_kueue(plane, *, serves_all=False):
    define(plane, MPI_OPERATOR.folder.glob("*.yaml") if serves_all else ())
    define(plane, [*KUEUE.folder.glob("kueue.x-k8s.io_*.yaml"), *APPWRAPPER.folder.glob("*.yaml")])
    define(plane, TRAINING_OPERATOR.folder.glob("kubeflow.org_*.yaml"))
    etc, port = plane.folder / "etc", free_port()
    certificates = etc / "kueue/metrics/certs"
    certificates.parent.mkdir(parents=True)
    authority, _ = write_certificates(certificates)
    configuration = {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": f"127.0.0.1:{free_port()}"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(certificates)},
        "internalCertManagement": {"enable": False},
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"qps": 100, "burst": 200},
        "integrations": {"frameworks": _FRAMEWORKS + _GENERAL_FRAMEWORKS * serves_all},
        "featureGates": {"VisibilityOnDemand": False, "ElasticJobsViaWorkloadSlices": True},
    }
    (etc / "kueue.json").write_text(json.dumps(configuration))
    role = documents_in(KUEUE.folder / "role.yaml")[0] | {"metadata": {"name": "kueue-manager"}}
    # Kueue's install gives this in another role.
    role["rules"].append({"apiGroups": [""], "resources": ["secrets"], "verbs": ["list", "watch"]})
    plane.create(role)
    kubeconfig = account_with_role(plane, "kueue-system", "kueue-controller-manager", "kueue-manager")
    # Kueue reads a certificate from a fixed path, so it gets an /etc of its own.
    own_etc = ["unshare", "--mount", "sh", "-c", 'mount -n --bind "$0" /etc && exec "$@"', etc]
    kueue = start_process(
        plane, "kueue", [*own_etc, KUEUE.program, f"--kubeconfig={kubeconfig}", f"--config={etc}/kueue.json"]
    )
    register(plane, KUEUE, port, authority, _ALL_QUEUED if serves_all else _QUEUED)
    probe = {"apiVersion": KUEUE_API, "kind": "ResourceFlavor", "metadata": {"name": "probe"}}
    path = f"/apis/{KUEUE_API}/resourceflavors?dryRun=All"
    kueue.wait_until(lambda: "resource-in-use" in plane.send("POST", path, probe).text, "Kueue's webhook")


def account_with_role(plane, namespace, name, role):
    """A kubeconfig for a new service account that has a cluster role everywhere."""
    plane.account(plane.namespace(namespace), name)
    binding = {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": f"{namespace}-{name}"},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
    }
    plane.create(binding)
    return plane.account_kubeconfig(namespace, name)


class Kubelet(threading.Thread):
    """Runs no container. It marks bound pods as ready, and finishes their deletion."""

    def __init__(self, plane):
        super().__init__(daemon=True)
        self._plane = plane
        self.stopping = threading.Event()

    def run(self):
        # Each watch begins with all bound pods, so a write that failed is soon tried again.
        path = "/api/v1/pods?fieldSelector=spec.nodeName!=&watch=true&resourceVersion=0&timeoutSeconds=3"
        while not self.stopping.wait(0.05):
            with suppress(OSError), self._plane.send("GET", path, stream=True) as watch:
                watch.raise_for_status()
                for event in map(json.loads, watch.iter_lines(chunk_size=None)):
                    if event["type"] in ("ADDED", "MODIFIED"):
                        self._tend(event["object"])

    def _tend(self, pod):
        path = "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])
        if "deletionTimestamp" in pod["metadata"]:
            only_this = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            self._plane.send("DELETE", path, only_this)
        elif pod["status"]["phase"] == "Pending":
            status = {"phase": "Running", "podIP": "127.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]}
            # If the pod has changed since, this is refused and another event follows.
            patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
            self._plane.send("PATCH", f"{path}/status", patch, "application/merge-patch+json")


def start_process(plane, name, command):
    plane.processes.append(Process(command, plane.folder / f"{name}.log"))
    return plane.processes[-1]


def documents_in(path):
    return [each for each in yaml.load_all(path.read_text(), yaml.CSafeLoader) if each]


def define(plane, files):
    """Only the stored versions, as the others may need a conversion webhook."""
    names = set()
    for file in sorted(files):
        (definition,) = documents_in(file)
        definition["spec"]["versions"] = [each for each in definition["spec"]["versions"] if each["storage"]]
        answer = plane.send("POST", plane.collection(definition), definition)
        assert answer.ok or answer.status_code == 409, answer.text
        names.add(definition["metadata"]["name"])
    # A controller ends at once if discovery lacks one of its kinds.
    wait_for(lambda: names <= set(plane.kubectl("api-resources", "-oname", check=False).stdout.split()), "discovery")
