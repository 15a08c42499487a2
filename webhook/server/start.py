"""Everything between the command line and a listening port."""

import json
import os
import resource
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import yaml

from webhook import __version__
from webhook.engine import Mode
from webhook.files.source import Locations
from webhook.server import logs, pki
from webhook.server.handover import ClusterFiles, RunFolder
from webhook.server.logs import log
from webhook.server.tls import ServedCertificate, make_own_pair

_EXAMPLE_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {
        "name": "example",
        "labels": {"ray.io/node-type": "worker"},
        "annotations": {"raypolicy.dev/accelerator": "A100:2"},
    },
    "spec": {"containers": [{"name": "main", "resources": {"requests": {"memory": "64Gi"}}}]},
}
_EXAMPLE_REVIEW = {
    "apiVersion": "admission.k8s.io/v1",
    "kind": "AdmissionReview",
    "request": {"uid": "example", "operation": "CREATE", "namespace": "default", "object": _EXAMPLE_POD},
}


class StartError(Exception):
    """The server cannot start. The message says why, and what to do."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `serve`."""

    policy_path: Locations
    host: str
    port: int
    cert_dir: Path | None
    workers: int
    mode: Mode
    watch_cluster: bool
    keep_webhooks: bool
    fleet_config_map: str | None
    drain_file: Path | None
    cert_secret: str | None
    namespace: str | None
    service: str
    webhook_config: str
    kubeconfig: str | None

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class _KeeperProcess:
    """Runs the keeper in a process of its own, so that no worker loads the Kubernetes client."""

    def __init__(self, options: Options, cert_dir: Path, run_folder: Path) -> None:
        # The arguments of `keeper.main`.
        arguments: dict[str, object] = {
            "kubeconfig": options.kubeconfig or os.environ.get("KUBECONFIG"),
            "folder": str(run_folder),
            "watches_policies": options.watch_cluster,
        }
        files, self._awaited = ClusterFiles(run_folder), []
        if options.cert_secret:
            names = {"secret": options.cert_secret, "service": options.service, "webhooks": options.webhook_config}
            arguments["certificates"] = names | {"namespace": options.namespace, "folder": str(cert_dir)}
            self._awaited.append(cert_dir / pki.CERT_FILE)
        if options.keep_webhooks:
            arguments["entries"] = {"name": options.webhook_config, "namespace": options.namespace}
            self._awaited.append(files.surroundings.path)
        if options.fleet_config_map:
            arguments["fleet"] = {"name": options.fleet_config_map, "namespace": options.namespace}
            self._awaited.append(files.fleet.path)
        if options.watch_cluster or options.keep_webhooks:
            self._awaited.append(files.last_sync)
        self._command = [sys.executable, "-P", "-m", "webhook.cluster.keeper", json.dumps(arguments)]
        self._process = subprocess.Popen(self._command)

    def wait_for_files(self, *more: Path) -> None:
        while not all(file.exists() for file in (*self._awaited, *more)):
            if self._process.poll() is not None:
                raise StartError("the keeper could not start; the line above says why.")
            time.sleep(0.1)

    def keep_alive(self) -> None:
        if self._process.poll() is not None:
            log("warning", "the keeper ended; starting it again")
            self._process = subprocess.Popen(self._command)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()


def serve(options: Options) -> None:
    """Start the server, and remove its working files and the keeper when the server ends."""
    master = os.getpid()
    cleanup = ExitStack()
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))  # Until gunicorn takes over.
    try:
        _serve(options, cleanup)
    finally:
        # A worker is forked inside this call and leaves through it too.
        if os.getpid() == master:
            cleanup.close()


def _serve(options: Options, cleanup: ExitStack) -> None:
    try:
        run_folder = Path(tempfile.mkdtemp(prefix="raypolicy-"))
    except OSError as error:
        raise StartError(f"there is no folder for working files ({error}). Point TMPDIR at a writable one.") from None
    cleanup.callback(shutil.rmtree, run_folder, ignore_errors=True)
    folder = RunFolder(run_folder, options.workers)
    # These import the metrics, which need the run folder first.
    from webhook.server import connections, metrics
    from webhook.server.app import Application
    from webhook.server.callers import Callers
    from webhook.server.master import Server
    from webhook.server.reload import LivePolicies
    from webhook.server.reviews import Reviewer

    logs.never_wait(metrics.DROPPED_LINES.inc)
    _check_address(options)
    if options.drain_file:
        with suppress(OSError):  # One from before the container restarted.
            options.drain_file.unlink()
    _allow_many_connections()
    cert_dir, keeper = options.cert_dir or run_folder, None
    # Broken files are reported at once, unless they may need a catalog from the cluster.
    early = None if options.watch_cluster else LivePolicies(options.policy_path, run_folder, watches_cluster=False)
    if options.cert_secret or options.watch_cluster or options.keep_webhooks:
        keeper = _KeeperProcess(options, cert_dir, run_folder)
        cleanup.callback(keeper.stop)
        keeper.wait_for_files()
    policies = early or LivePolicies(options.policy_path, run_folder, watches_cluster=True)
    files = policies.cluster.files
    if keeper and options.keep_webhooks:
        # The replica is not ready until the entries match its policies, and call a secret that no outage has shown.
        policies.publish_governed()
        keeper.wait_for_files(files.secrets.path)
    is_self_made = not (options.cert_dir or options.cert_secret)
    if is_self_made:
        make_own_pair(cert_dir, options.host)
    certificate = _certificate_in(cert_dir)

    def announce(arbiter: object) -> None:
        log("info", "serving", address=f"https://{options.address}", workers=options.workers, version=__version__)
        if is_self_made:
            print(_examples(options, cert_dir), flush=True)

    def tend_certificate() -> None:
        certificate.refresh()
        metrics.CERTIFICATE_EXPIRY.set(certificate.expiry)

    def start_worker(worker: Any) -> None:
        folder.slot = worker.slot
        policies.follow()
        connections.install(worker, options.drain_file)

    settings = {
        "bind": options.address,
        "workers": options.workers,
        "certfile": str(certificate.certificate_file),
        "keyfile": str(certificate.key_file),
        "ssl_context": lambda config, default_factory: certificate.listening_context(),
        "worker_tmp_dir": str(run_folder),
        "when_ready": announce,
    }
    chores = {
        "the folder for working files": folder.mend,
        "the policies": policies.watch,
        "the certificate": tend_certificate,
    }
    if keeper:
        chores["the keeper"] = keeper.keep_alive
    if options.keep_webhooks:
        chores["the governed namespaces"] = policies.publish_governed
    callers = Callers(files if options.keep_webhooks else None)
    Server(Application(Reviewer(policies, options.mode), callers), settings, chores, start_worker).run()


def _certificate_in(folder: Path) -> ServedCertificate:
    try:
        return ServedCertificate(folder)
    except OSError as error:
        needs = f"a matching {pki.CERT_FILE} and {pki.KEY_FILE} in PEM"
        raise StartError(f"--cert-dir {folder} needs {needs} ({error}). Without the flag a pair is made.") from None


def _check_address(options: Options) -> None:
    """Fail at once on an address that is taken, as gunicorn would retry for five seconds and name no fix."""
    try:
        family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
        socket.create_server((options.host, options.port), family=family).close()
    except OSError as error:
        raise StartError(f"cannot listen on {options.address}: {error}. Choose another --host or --port.") from None


def _allow_many_connections() -> None:
    """Raise the limit on open files, or a thousand stalled clients would shut out the API server."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _examples(options: Options, folder: Path) -> str:
    """Write an example pod and its review beside the certificates, and word the commands that send those."""
    pod, review = folder / "pod.yaml", folder / "review.json"
    pod.write_text(yaml.safe_dump(_EXAMPLE_POD))
    review.write_bytes(orjson.dumps(_EXAMPLE_REVIEW))
    url, trust = f"https://{options.address}", ["--cacert", str(folder / pki.CA_FILE)]
    program = [sys.executable, "-m", "webhook"] if sys.argv[0].endswith(".py") else [str(Path(sys.argv[0]).absolute())]
    explain = shlex.join([*program, "explain", str(pod), "--server", url, *trust])
    curl = shlex.join(
        ["curl", "-sS", *trust, f"{url}/mutate", "-H", "Content-Type: application/json", "-d", f"@{review}"]
    )
    return (
        f"\nIn another terminal, see what it changes in a pod that asks for two A100s, and why:\n\n{explain}\n"
        f"\nThe API server gets the same as a JSON patch, in base64:\n\n{curl}\n"
    )
