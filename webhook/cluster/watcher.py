"""The watcher, which runs in the keeper's process.

The watcher hands the policy objects and namespace labels to the server, fetches what the watches have not brought yet,
and writes the server's verdict on each object into the object's status.
"""

import os
import socketserver
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import orjson

from webhook.cluster import policy_objects
from webhook.cluster.api import NOT_FOUND, Api, ClusterError, timestamp
from webhook.cluster.policy_objects import PolicyInformers
from webhook.cluster.store import WatchedStore
from webhook.kube.objects import Json, Object, map_at
from webhook.kube.store import Reference
from webhook.server.handover import ClusterFiles
from webhook.server.logs import FailureLog

_ROUND_SECONDS = 0.1
_STATUS_ROUND_SECONDS = 0.5


class Watcher:
    """Stands between the API server and the server's processes, which load no Kubernetes client."""

    def __init__(
        self,
        api: Api,
        files: ClusterFiles,
        *,
        watches_policies: bool = True,
        watches_names: bool = False,
        more_answers: Mapping[str, Callable[[], Json]] | None = None,
    ) -> None:
        """Without `watches_policies`, only the namespaces are watched. `more_answers` are by a question's `about`."""
        self._api, self._files, self._more_answers = api, files, more_answers or {}
        self._store = WatchedStore(api, watches_names=watches_names)
        self._is_stale = True
        self._labels: dict[str, Object] = {}
        self._objects: list[Object] = []
        kinds = policy_objects.PLURALS if watches_policies else ()
        self._informers = PolicyInformers(api, self._note_change, self._note_change, kinds)
        self._written: dict[str, Object] = {}
        self._listener: socketserver.BaseServer | None = None

    def start(self) -> None:
        self._listen()
        for job in (self._keep_files, self._keep_statuses):
            threading.Thread(target=job, daemon=True).start()

    def _note_change(self, changed: Object) -> None:
        self._is_stale = True

    def _keep_files(self) -> None:
        failures = FailureLog("the cluster's policies were not handed on; trying again")
        while True:
            with failures.catching(OSError):
                self._publish_changes()
            time.sleep(_ROUND_SECONDS)

    def _publish_changes(self) -> None:
        # Taken first, so that it never vouches for a change that is not in the files.
        if not (synced_at := self._informers.synced_at):
            return
        if not self._files.socket.exists():  # The folder was removed.
            self._listen()
        if self._is_stale:
            self._is_stale = False
            self._labels = self._informers.all_labels()
            self._objects = [_without_status(stored) for stored in self._informers.objects()]
        self._files.labels.write(self._labels)
        self._files.objects.write(self._objects)
        self._files.last_sync.touch()
        os.utime(self._files.last_sync, (synced_at, synced_at))

    def _listen(self) -> None:
        answer = self._answer

        class Handler(socketserver.StreamRequestHandler):
            timeout = 5

            def handle(self) -> None:
                with suppress(OSError, orjson.JSONDecodeError):
                    self.wfile.write(orjson.dumps(answer(orjson.loads(self.rfile.readline(2**16)))))

        class Listener(socketserver.ThreadingUnixStreamServer):
            daemon_threads = True
            request_queue_size = 128

        if self._listener:
            self._listener.shutdown()
            self._listener.server_close()
        self._files.socket.unlink(missing_ok=True)  # An earlier keeper's.
        with self._files.socket_address() as address:
            self._listener = Listener(address, Handler)
        threading.Thread(target=self._listener.serve_forever, name="questions", daemon=True).start()

    def _keep_statuses(self) -> None:
        failures = FailureLog("a status was not written; trying again", "warning")
        while True:
            time.sleep(_STATUS_ROUND_SECONDS)
            self._files.conditions.refresh()
            self._written = {uid: self._written[uid] for uid in self._written.keys() & self._files.conditions.value}
            causes = sorted(filter(None, map(self._write_status, self._informers.objects())))
            if causes:
                failures.failed(causes[0])
            else:
                failures.cause = ""

    def _answer(self, question: Object) -> Object:
        try:
            if "namespace" in question:
                return {"value": self._informers.labels(question["namespace"])}
            if "about" in question:
                return {"value": self._more_answers[question["about"]]()}
            if "path" in question:
                return {"value": self._store.fetch(question["path"], question["selector"])}
            if "missing" in question:
                found = self._store.missing([Reference(*parts) for parts in question["missing"]])
                return {"value": [[*reference, meant] for reference, meant in found.items()]}
            return {"value": policy_objects.read(self._api, question["kinds"])}
        except ClusterError as error:
            return {"error": str(error)}

    def _write_status(self, stored: Object) -> str | None:
        """Write a verdict once, as replicas with different files would take turns. Return any failure."""
        uid, present = stored["metadata"]["uid"], map_at(stored, "status", "conditions", 0)
        wanted = self._files.conditions.value.get(uid)
        if not wanted or wanted["observedGeneration"] != stored["metadata"]["generation"]:
            return None
        if wanted != self._written.get(uid) and not wanted.items() <= present.items():
            since = present.get("lastTransitionTime") if present.get("status") == wanted["status"] else None
            condition = wanted | {"lastTransitionTime": since or timestamp()}
            path = f"{policy_objects.path_of(stored)}/status"
            try:
                self._api.request("PATCH", path, {"status": {"conditions": [condition]}})
            except ClusterError as error:
                return None if error.status == NOT_FOUND else str(error)
        self._written[uid] = wanted
        return None


def _without_status(stored: Object) -> Object:
    return {key: value for key, value in stored.items() if key != "status"}
