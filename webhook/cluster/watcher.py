"""The watcher, which runs in the keeper's process for `serve --watch-cluster`.

It hands the policy objects and namespace labels to the server, answers for what the watches have not brought yet, and
writes the server's verdict on each object into its status.
"""

import os
import secrets
import socketserver
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import orjson

from webhook.cluster import policy_objects
from webhook.cluster.api import NOT_FOUND, Api, ClusterError
from webhook.cluster.policy_objects import PolicyInformers
from webhook.handover import ClusterFiles
from webhook.kube.objects import Json, Object, map_at, text_at
from webhook.logs import log

_ROUND_SECONDS = 0.1
_STATUS_ROUND_SECONDS = 0.5


class Watcher:
    def __init__(self, api: Api, folder: Path) -> None:
        self._api = api
        self._files = ClusterFiles(folder)
        self._unpublished = {"objects", "labels"}
        self._published: list[Object] | None = None
        self._mirrors = PolicyInformers(
            api, lambda: self._unpublished.add("objects"), lambda: self._unpublished.add("labels")
        )
        self._written: dict[str, Object] = {}

    def start(self) -> None:
        self._open_desk()
        for job in (self._keep_files, self._keep_statuses):
            threading.Thread(target=job, daemon=True).start()

    def _keep_files(self) -> None:
        last_failure = ""
        while True:
            try:
                self._publish_changes()
                last_failure = ""
            except OSError as error:
                if str(error) != last_failure:
                    log("error", "the cluster's policies were not handed on; trying again", cause=str(error))
                last_failure = str(error)
            time.sleep(_ROUND_SECONDS)

    def _publish_changes(self) -> None:
        # Taken first, so that it never vouches for a change that is not in the files.
        if not (synced_at := self._mirrors.synced_at):
            return
        if not self._files.watcher_address.path.exists():  # It is the first round, or the folder was removed.
            self._files.watcher_address.write(self._desk)
            self._unpublished.update(("objects", "labels"))
            self._published = None
        for part in self._unpublished.copy():
            self._unpublished.discard(part)
            try:
                self._publish(part)
            except OSError:
                self._unpublished.add(part)
                raise
        self._files.last_sync.touch()
        os.utime(self._files.last_sync, (synced_at, synced_at))

    def _open_desk(self) -> None:
        token, answer = secrets.token_hex(16), self._answer

        class Handler(socketserver.StreamRequestHandler):
            timeout = 5

            def handle(self) -> None:
                with suppress(OSError, orjson.JSONDecodeError):
                    question = orjson.loads(self.rfile.readline(4096))
                    if secrets.compare_digest(text_at(question, "token").encode(), token.encode()):
                        self.wfile.write(orjson.dumps(answer(question)))

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        server.daemon_threads = True
        server.socket.listen(128)
        self._desk = {"port": server.server_address[1], "token": token}
        self._files.watcher_address.path.unlink(missing_ok=True)
        threading.Thread(target=server.serve_forever, name="desk", daemon=True).start()

    def _keep_statuses(self) -> None:
        last_failure = ""
        while True:
            time.sleep(_STATUS_ROUND_SECONDS)
            self._files.conditions.refresh()
            self._written = {
                uid: condition for uid, condition in self._written.items() if uid in self._files.conditions.value
            }
            for stored in self._mirrors.objects():
                try:
                    self._write_status(stored)
                except ClusterError as error:
                    if error.status != NOT_FOUND and str(error) != last_failure:
                        log("warning", "a status was not written; trying again", cause=str(error))
                    last_failure = str(error)

    def _publish(self, part: str) -> None:
        if part == "labels":
            self._files.labels.write(self._mirrors.all_labels())
            return
        objects = [
            {key: value for key, value in stored.items() if key != "status"} for stored in self._mirrors.objects()
        ]
        if objects != self._published:
            self._files.objects.write(objects)
            self._published = objects

    def _answer(self, question: Object) -> Object:
        try:
            value: Json = (
                self._mirrors.labels(question["namespace"])
                if "namespace" in question
                else list(self._api.items(f"{policy_objects.ROOT}/acceleratorcatalogs"))
            )
        except ClusterError as error:
            return {"error": str(error)}
        return {"value": value}

    def _write_status(self, stored: Object) -> None:
        """Each verdict is written once. Replicas whose files differ for a minute would otherwise take turns."""
        uid, present = stored["metadata"]["uid"], map_at(stored, "status", "conditions", 0)
        wanted = self._files.conditions.value.get(uid)
        if not wanted or wanted["observedGeneration"] != stored["metadata"]["generation"]:
            return
        if wanted != self._written.get(uid) and not wanted.items() <= present.items():
            since = present.get("lastTransitionTime") if present.get("status") == wanted["status"] else None
            condition = wanted | {"lastTransitionTime": since or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
            self._api.request(
                "PATCH", f"{policy_objects.path_of(stored)}/status", {"status": {"conditions": [condition]}}
            )
        self._written[uid] = wanted
