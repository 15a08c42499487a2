"""gunicorn, set up for the way an API server calls a webhook."""

import gc
import logging
import ssl
import threading
import time
from collections.abc import Callable
from pathlib import Path

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger

from webhook import logs
from webhook.server import metrics
from webhook.server.asgi import Application
from webhook.server.helper import KeeperProcess
from webhook.server.options import Options
from webhook.server.reload import LivePolicies
from webhook.server.reviews import Reviewer
from webhook.server.routes import create_app
from webhook.server.tls import ServedCertificate

_COLLECT_SECONDS = 5


def _collect_closed_connections() -> None:
    """Each leaves a reference cycle around a 256 KiB TLS buffer, which Python counts as too few objects to bother."""
    while True:
        time.sleep(_COLLECT_SECONDS)
        gc.collect()


class _JsonLogger(Logger):  # type: ignore[misc]
    """`logconfig_dict` would do, but it also turns on the access log, which costs time on each request."""

    def setup(self, cfg: object) -> None:
        super().setup(cfg)
        self.error_log.handlers = [logs.Handler()]
        logging.getLogger().handlers = [logs.Handler()]


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self,
        options: Options,
        run_folder: Path,
        policies: LivePolicies,
        certificate: ServedCertificate,
        keeper: KeeperProcess | None,
        on_ready: Callable[[], None],
    ) -> None:
        self._options = options
        self._run_folder = run_folder
        self._policies = policies
        self._certificate = certificate
        self._keeper = keeper
        self._on_ready = on_ready
        super().__init__()

    def load_config(self) -> None:
        def listening_context(config: object, default_factory: object) -> ssl.SSLContext:
            return self._certificate.listening_context()

        settings = {
            "bind": self._options.address,
            "workers": self._options.workers,
            # The API server opens spare connections that send nothing. They would hold every thread of `gthread`.
            "worker_class": "asgi",
            "asgi_lifespan": "off",
            # Longer than the API server's 90 s, so that it is never we who close as it sends.
            "keepalive": 120,
            # Idle connections hold the exit for all of this time; a review takes milliseconds.
            "graceful_timeout": 5,
            "preload_app": True,
            "certfile": str(self._certificate.certificate_file),
            "keyfile": str(self._certificate.key_file),
            "ssl_context": listening_context,
            "worker_tmp_dir": str(self._run_folder),
            "control_socket_disable": True,
            "logger_class": _JsonLogger,
            "loglevel": "warning",
            "when_ready": lambda arbiter: self._on_ready(),
            "pre_fork": lambda arbiter, worker: gc.freeze(),  # What is loaded by now is never garbage.
            "post_fork": lambda arbiter, worker: self._start_worker(),
            "child_exit": lambda arbiter, worker: metrics.forget_process(worker.pid),
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Application:
        reviewer = Reviewer(
            self._policies,
            write_templates=self._options.write_templates,
            trusted_operators=self._options.trusted_operators,
            relays=self._options.relays,
        )
        return Application(reviewer, create_app(reviewer))

    def run(self) -> None:
        _WatchfulArbiter(self).run()

    def _start_worker(self) -> None:
        self._policies.follow()
        threading.Thread(target=_collect_closed_connections, name="collector", daemon=True).start()

    def tend(self) -> None:
        self._policies.watch()
        self._certificate.refresh()
        metrics.CERTIFICATE_EXPIRY.set(self._certificate.expiry)
        if self._keeper:
            self._keeper.keep_alive()


class _WatchfulArbiter(Arbiter):  # type: ignore[misc]
    """The master's loop wakes every second anyway, and a thread would not mix with forking."""

    def manage_workers(self) -> None:
        self.app.tend()
        super().manage_workers()

    def handle_hup(self) -> None:
        self.log.warning(
            "SIGHUP is ignored: it would lose requests, and policies and certificates reload by themselves"
        )
