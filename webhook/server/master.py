"""gunicorn, set up for the way an API server calls a webhook."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger

from webhook.server import logs
from webhook.server.app import Application
from webhook.server.handover import MASTER_SLOT

_COLLECT_SECONDS = 5


def _collect_closed_connections() -> None:
    """Collect garbage often, as each closed connection leaves a cycle around a 256 KiB TLS buffer."""
    while True:
        time.sleep(_COLLECT_SECONDS)
        gc.collect()


class _JsonLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's log to raypolicy's. `logconfig_dict` would also turn on the access log, which costs time."""

    def setup(self, cfg: object) -> None:
        super().setup(cfg)
        self.error_log.handlers = [logs.Handler()]
        logging.getLogger().handlers = [logs.Handler()]


class Server(BaseApplication):  # type: ignore[misc]
    """gunicorn with `settings` added to its own, and `chores` for its master, each under a name for the log.

    Each new worker calls `start_worker`, and has a `slot` that no other live worker has.
    """

    def __init__(
        self,
        application: Application,
        settings: dict[str, object],
        chores: dict[str, Callable[[], None]],
        start_worker: Callable[[Any], None],
    ) -> None:
        self._application, self._settings = application, settings
        self._chores, self._start_worker = chores, start_worker
        self._failures: dict[str, logs.FailureLog] = {}
        super().__init__()

    def load_config(self) -> None:
        settings = self._settings | {
            # The API server opens spare connections that send nothing. They would hold every thread of `gthread`.
            "worker_class": "asgi",
            "asgi_lifespan": "off",
            # Longer than the API server's 90 s, so that it is the API server that closes an idle connection.
            "keepalive": 120,
            # Enough to end the idle connections, and to wait for their clients to close; a review takes milliseconds.
            "graceful_timeout": 5,
            "preload_app": True,
            "control_socket_disable": True,
            "logger_class": _JsonLogger,
            "loglevel": "warning",
            "pre_fork": _prepare_worker,
            "post_fork": self._after_fork,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Application:
        return self._application

    def run(self) -> None:
        _WatchfulArbiter(self).run()

    def _after_fork(self, arbiter: Any, worker: Any) -> None:
        self._start_worker(worker)
        threading.Thread(target=_collect_closed_connections, name="collector", daemon=True).start()

    def tend(self, manage_workers: Callable[[], None]) -> None:
        """Do each of the master's chores. The workers serve unaided, so a failed chore must not end the master."""
        for subject, chore in (self._chores | {"the workers": manage_workers}).items():
            failures = logs.FailureLog(f"could not look after {subject}; trying again")
            with self._failures.setdefault(subject, failures).catching(Exception, describe=repr):
                chore()


def _prepare_worker(arbiter: Any, worker: Any) -> None:
    taken = {other.slot for other in arbiter.WORKERS.values()}
    worker.slot = next(slot for slot in count(MASTER_SLOT + 1) if slot not in taken)
    gc.freeze()  # What is loaded by now is never garbage.


class _WatchfulArbiter(Arbiter):  # type: ignore[misc]
    """Does the chores in the master's loop, which wakes every second, as a thread would not mix with forking."""

    def manage_workers(self) -> None:
        self.app.tend(super().manage_workers)

    def handle_hup(self) -> None:
        self.log.warning(
            "SIGHUP is ignored: it would lose requests, and policies and certificates reload by themselves"
        )
