"""Starts the node's programs, inside the namespaces that `__main__` has made."""

import json
import os
import resource
import socket
from pathlib import Path

import pytest

from tests.support.control_plane import ControlPlane
from tests.support.go_tools import LATER_KUBERAY
from tests.support.images import call
from tests.support.neighbours import account_with_role
from tests.support.one_node.supplies import DEBIAN, IMAGES, OPERATOR_IMAGE, PAUSE, STATE
from tests.support.processes import Process, wait_for
from tests.support.tools import tool

CONTROLLERS = ("cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "systemd")
ADDRESS, _PODS, _SERVICES = "10.244.0.1", "10.244.0.0/24", "10.96.0.0/16"
_SOCKET = "/run/containerd/containerd.sock"
# The kubelet would set these for the whole machine, and ends if it cannot. So it finds them set, in plain files.
_TUNABLES = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
_LIBRARIES = DEBIAN / f"usr/lib/{os.uname().machine}-linux-gnu"
_ENVIRONMENT = os.environ | {
    "PATH": os.pathsep.join([*(str(DEBIAN / part) for part in ("usr/bin", "usr/sbin", "bin")), os.environ["PATH"]]),
    "LD_LIBRARY_PATH": str(_LIBRARIES),
    "XTABLES_LIBDIR": str(_LIBRARIES / "xtables"),
}


def start():
    """The control plane of a ready node with eight A100s, on which the KubeRay operator runs."""
    if os.getppid() != 1 or [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        pytest.exit("These tests mount and start a kubelet, so they need namespaces of their own: make node-test")
    socket.sethostname("node")
    _mount()
    _connect()
    (STATE / "logs").mkdir()
    plane = ControlPlane(STATE / "logs", [ADDRESS, "10.96.0.1", "kubernetes.default.svc", "kubernetes.default"])
    _start_runtime()
    reachable = ("--bind-address=0.0.0.0", f"--advertise-address={ADDRESS}", "--endpoint-reconciler-type=lease")
    plane.start(*reachable, f"--service-cluster-ip-range={_SERVICES}", "--kubelet-preferred-address-types=InternalIP")
    plane.start_scheduler()
    _start_agents(plane)
    _start_operator(plane)
    return plane


def _mount():
    call("mount", "-t", "tmpfs", "none", "/run")
    for folder in ("/var/lib", "/var/log"):
        (own := STATE / folder.strip("/").replace("/", "-")).mkdir()
        call("mount", "--bind", own, folder)
    call("mount", "-t", "sysfs", "sysfs", "/sys")
    call("mount", "-o", "remount,bind,ro", "/sys")
    call("mount", "-t", "tmpfs", "none", "/sys/fs/cgroup")
    for name in CONTROLLERS:
        Path("/sys/fs/cgroup", name).mkdir()
        call(
            "mount",
            "-t",
            "cgroup",
            "-o",
            "none,name=systemd" if name == "systemd" else name,
            "cgroup",
            f"/sys/fs/cgroup/{name}",
        )
    # Only the network's tunables, which are this namespace's own, stay writable.
    for folder in ("/proc/sys", "/proc/sys/net"):
        call("mount", "--bind", folder, folder)
    call("mount", "-o", "remount,bind,ro", "/proc/sys")
    for name, value in _TUNABLES.items():
        call("mount", "--bind", _write(name.replace("/", "."), f"{value}\n"), f"/proc/sys/{name}")
    call("mount", "--make-rshared", "/")


def _connect():
    """One bridge, and no default route on the node or in a pod."""
    for line in (
        "link set lo up",
        "link add cni0 address 02:00:00:00:00:01 type bridge",
        f"addr add {ADDRESS}/24 dev cni0",
        "link set cni0 up",
        f"route add {_SERVICES} dev cni0",
    ):
        call("ip", *line.split(), env=_ENVIRONMENT)
    for name in ("ipv4/ip_forward", "bridge/bridge-nf-call-iptables"):
        Path("/proc/sys/net", name).write_text("1")
    addresses = {"type": "host-local", "subnet": _PODS, "routes": [{"dst": _SERVICES}]}
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "hairpinMode": True, "ipam": addresses}
    _write("cni/pods.conflist", json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}))


def _start_runtime():
    unwanted = ["io.containerd.internal.v1.opt"]
    unwanted += (f"io.containerd.snapshotter.v1.{name}" for name in ("aufs", "btrfs", "zfs", "devmapper"))
    settings = f"""
        version = 2
        disabled_plugins = {json.dumps(unwanted)}
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        disable_hugetlb_controller = true
        cni = {{bin_dir = "{DEBIAN}/usr/lib/cni", conf_dir = "{STATE}/cni"}}
    """
    _run(DEBIAN / "usr/bin/containerd", "--config", _write("containerd.toml", settings))
    wait_for(Path(_SOCKET).exists, "containerd")
    for archive in IMAGES.iterdir():
        call(DEBIAN / "usr/bin/ctr", "--namespace=k8s.io", "images", "import", archive)


def _start_agents(plane):
    access, volumes = f"--kubeconfig={plane.kubeconfig}", STATE / "volume-plugins"
    keys = (f"--root-ca-file={plane.folder}/ca.crt", f"--service-account-private-key-file={plane.folder}/tls.key")
    alone = ("--leader-elect=false", "--secure-port=0", f"--flex-volume-plugin-dir={volumes}")
    _run(tool("kube-controller-manager"), access, *keys, *alone)
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{_SOCKET}",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "evictionHard": dict.fromkeys(("memory.available", "nodefs.available", "imagefs.available"), "0%"),
        "imageGCHighThresholdPercent": 100,
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "volumePluginDir": str(volumes),
    }
    labels = "--node-labels=cloud.google.com/gke-accelerator=nvidia-tesla-a100"
    _run(
        tool("kubelet"), "--config", _write("kubelet.json", json.dumps(kubelet)), access, f"--node-ip={ADDRESS}", labels
    )
    wait_for(lambda: plane.send("GET", "/api/v1/nodes/node").ok, "the node")
    proxy = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig)},
        "mode": "iptables",
        "clusterCIDR": _PODS,
        "oomScoreAdj": 0,
        # Each 0 leaves a tunable of the whole machine alone.
        "conntrack": {"maxPerCore": 0, "min": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    }
    _run(tool("kube-proxy"), "--config", _write("proxy.json", json.dumps(proxy)))
    names = f"kubernetes cluster.local in-addr.arpa {{\nkubeconfig {plane.kubeconfig} test\npods insecure\n}}"
    _run(tool("coredns"), "-conf", _write("Corefile", f".:53 {{\nbind {ADDRESS}\n{names}\n}}\n"))
    plane.kubectl("wait", "--for=condition=Ready", "node/node", "--timeout=100s")
    gpus = {"status": {"capacity": {"nvidia.com/gpu": "8"}}}
    plane.call("PATCH", "/api/v1/nodes/node/status", gpus, "application/merge-patch+json")


def _start_operator(plane):
    for file in sorted(LATER_KUBERAY.folder.glob("*.yaml")):
        plane.kubectl("create", "-f", file)
    account_with_role(plane, "ray-system", "kuberay-operator", "kuberay-operator")
    container = {"name": "operator", "image": OPERATOR_IMAGE, "args": ["--enable-leader-election=false"]}
    spec = {"serviceAccountName": "kuberay-operator", "containers": [container]}
    plane.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "kuberay"}, "spec": spec}, "ray-system")
    plane.kubectl("wait", "--for=condition=Ready", "-n", "ray-system", "pod/kuberay", "--timeout=100s")


def _run(program, *arguments):
    return Process([program, *arguments], STATE / "logs" / f"{Path(program).name}.log", env=_ENVIRONMENT)


def _write(name, text):
    (STATE / name).parent.mkdir(exist_ok=True)
    (STATE / name).write_text(text)
    return STATE / name
