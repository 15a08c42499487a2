"""A real etcd, kube-apiserver and kube-scheduler on loopback."""

import base64
import http.client
import json
import secrets
import ssl
import subprocess
import threading
from contextlib import contextmanager
from itertools import count

import requests

from tests.support.certificates import write_certificates, write_files
from tests.support.processes import Process, free_port, wait_for
from tests.support.tools import tool

_PLURALS = {
    "WorkloadPriorityClass": "workloadpriorityclasses",
    "RayPolicy": "raypolicies",
    "DeviceClass": "deviceclasses",
    "PriorityClass": "priorityclasses",
    "MutatingAdmissionPolicy": "mutatingadmissionpolicies",
}
_serial = count()


class RefusedError(Exception):
    def __init__(self, response):
        self.status = response.status_code
        super().__init__(response.json().get("message", response.text))


class ControlPlane:
    def __init__(self, folder, other_hosts=()):
        self.folder = folder
        self.processes = []
        self._local = threading.local()
        self._token = secrets.token_hex(16)
        self._port = free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        write_certificates(folder, ["127.0.0.1", *other_hosts])
        write_files(folder, {"tokens": f"{self._token},admin,admin,system:masters\n".encode()})
        self.kubeconfig = self.kubeconfig_for("admin", self._token)

    def start(self, *flags):
        folder = self.folder
        etcd, peer = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            "--unsafe-no-fsync",
        )
        self._api_server_command = (
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            # Tests listen at a Service's address, so planes that run at once must not share any.
            f"--service-cluster-ip-range=127.{self._port // 256}.{self._port % 256}.0/24",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            f"--token-auth-file={folder}/tokens",
            f"--tls-cert-file={folder}/tls.crt",
            f"--tls-private-key-file={folder}/tls.key",
            f"--service-account-key-file={folder}/tls.crt",
            f"--service-account-signing-key-file={folder}/tls.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            *flags,
        )
        self._start_api_server()
        for name in ("default", "kube-system"):
            wait_for(lambda name=name: self.send("GET", f"/api/v1/namespaces/{name}").ok, "the namespaces")
            self.account(name, "default")

    def _start_api_server(self):
        self._api_server = self._run(*self._api_server_command)
        self._api_server.wait_until(lambda: self.send("GET", "/readyz").ok, "the API server")

    @contextmanager
    def api_server_away(self):
        self._api_server.kill()
        try:
            yield
        finally:
            self._start_api_server()

    def start_role_aggregation(self):
        flags = ("--controllers=clusterrole-aggregation", "--leader-elect=false", "--secure-port=0")
        self._run("kube-controller-manager", f"--kubeconfig={self.kubeconfig}", *flags)

    def start_scheduler(self, *flags):
        own = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        self._run("kube-scheduler", *own, *flags)

    def stop(self):
        for process in reversed(self.processes):
            process.kill()

    def _run(self, name, *flags):
        self.processes.append(Process([tool(name), *flags], self.folder / f"{name}.log"))
        return self.processes[-1]

    def kubeconfig_for(self, user, token):
        cluster = {"server": self.url, "certificate-authority": str(self.folder / "ca.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        write_files(self.folder, {f"{user}.kubeconfig": json.dumps(config).encode()})
        return self.folder / f"{user}.kubeconfig"

    def account_kubeconfig(self, namespace, name):
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        answer = self.call("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", request)
        return self.kubeconfig_for(name, answer["status"]["token"])

    def send(self, method, path, body=None, content_type="application/json", *, stream=False):
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
            self._local.session.trust_env = False
        return self._local.session.request(
            method,
            self.url + path,
            data=None if body is None else json.dumps(body),
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": content_type},
            verify=str(self.folder / "ca.crt"),
            timeout=60,
            stream=stream,
        )

    def lean_connection(self):
        """A connection and its headers, for timing the API server and not the client."""
        context = ssl.create_default_context(cafile=self.folder / "ca.crt")
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=context), headers

    def call(self, *arguments):
        response = self.send(*arguments)
        if not response.ok:
            raise RefusedError(response)
        return response.json()

    @staticmethod
    def collection(document, namespace=None):
        version, kind = document["apiVersion"], document["kind"]
        namespace = namespace or document["metadata"].get("namespace")
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        return f"{root}{f'/namespaces/{namespace}' if namespace else ''}/{_PLURALS.get(kind, kind.lower() + 's')}"

    def path(self, document):
        return f"{self.collection(document)}/{document['metadata']['name']}"

    def create(self, document, namespace=None):
        if namespace:
            document = document | {"metadata": document["metadata"] | {"namespace": namespace}}
        return self.call("POST", self.collection(document), document)

    def get(self, document):
        return self.call("GET", self.path(document))

    def replace(self, document):
        return self.call("PUT", self.path(document), document)

    def patch(self, document, patch):
        kind = "json" if isinstance(patch, list) else "merge"
        return self.call("PATCH", self.path(document), patch, f"application/{kind}-patch+json")

    def delete(self, document):
        return self.call("DELETE", self.path(document) + "?gracePeriodSeconds=0")

    def namespace(self, name=None, **labels):
        name = name or f"test-{next(_serial)}"
        self.send("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        self.account(name, "default")
        return name

    def account(self, namespace, name, **fields):
        self.send("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": name}, **fields})

    def kubectl(self, *arguments, stdin=None, check=True):
        cache = f"--cache-dir={self.folder}/kubectl"
        return _run([tool("kubectl"), f"--kubeconfig={self.kubeconfig}", cache, *arguments], stdin, check)

    def helm(self, *arguments, check=True):
        return _run([tool("helm"), f"--kubeconfig={self.kubeconfig}", *arguments], None, check)

    def webhook(self, name, url, authority, rules, **fields):
        """Register a mutating webhook by URL."""
        webhook = {
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": base64.b64encode(authority).decode()},
            "rules": rules,
            **fields,
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        return self.create(kind | {"metadata": {"name": name}, "webhooks": [webhook]})


def _run(command, stdin, check):
    result = subprocess.run([str(part) for part in command], input=stdin, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0 or not check, result.stderr
    return result
