"""A copy of one collection of the API server, kept current by a list and then a watch."""

import os
import random
import threading
import time
import traceback
from collections.abc import Callable
from typing import Generic, TypeVar

from webhook.cluster.api import GONE, NOT_FOUND, Api, ClusterError
from webhook.kube.objects import Object, key_of, list_at, text_at
from webhook.server.logs import FailureLog, log

# A namespace, which is empty for a cluster-scoped object, and a name.
Key = tuple[str, str]
# Between two tries. The longest is also how long an edit may go unseen once the API server is back.
_FIRST_DELAY, _LONGEST_DELAY = 0.5, 10.0


def end_with_any_thread() -> None:
    """End the process when a thread fails, as a restart is better than a copy that no longer follows."""

    def end(failure: threading.ExceptHookArgs) -> None:
        stack = traceback.format_tb(failure.exc_traceback)
        log("error", "a thread failed", stack=stack, type=failure.exc_type.__name__)
        os._exit(1)

    threading.excepthook = end


Kept = TypeVar("Kept")


class Informer(Generic[Kept]):
    """Lists a collection and then watches it. While the API server is away, the last copy stands.

    `keep` cuts an object down to the parts that are needed. `on_change` gets those parts, for a deleted object too.
    A `*` in the path is for a kind that need not be installed, and stands for the preferred version.
    """

    def __init__(
        self, api: Api, path: str, on_change: Callable[[Kept], None], keep: Callable[[Object], Kept], **query: str
    ) -> None:
        self._api, self._path, self._query = api, path, query
        self._on_change, self._keep = on_change, keep
        self.objects: dict[Key, Kept] = {}
        self._is_stopped = False
        # When the API server last confirmed the copy. 0 until it has been read once.
        self.synced_at = 0.0
        threading.Thread(target=self._run, name=path, daemon=True).start()

    def stop(self) -> None:
        """Stop following, at the end of the present watch."""
        self._is_stopped = True

    def values(self) -> list[Kept]:
        return list(self.objects.copy().values())

    def by_name(self) -> dict[str, Kept]:
        """Return the objects of a cluster-scoped kind."""
        return {name: kept for (_, name), kept in self.objects.copy().items()}

    def _run(self) -> None:
        failures = FailureLog("a watch ended; listing again")
        delay = _FIRST_DELAY
        while not self._is_stopped:
            try:
                path = self._api.versioned(self._path)
                version = self._list(path)
                failures.cause = ""
                while not self._is_stopped:
                    started = time.monotonic()
                    version = self._watch(path, version)
                    # A proxy may end each watch at once, and with no error.
                    delay = _wait(delay) if time.monotonic() - started < _FIRST_DELAY else _FIRST_DELAY
            except ClusterError as error:
                # A kind that is not installed has no objects. If it had some, they would have been deleted first.
                if error.status == NOT_FOUND and not self.objects:
                    self.synced_at = time.time()
                if error.status != NOT_FOUND or "*" not in self._path:
                    failures.failed(str(error), "info" if error.status == GONE else "warning", path=self._path)
            delay = _wait(delay)

    def _list(self, path: str) -> str:
        found: dict[Key, Kept] = {}
        for page in self._api.pages(path, **self._query):
            found |= {key_of(item): self._keep(item) for item in list_at(page, "items")}
        earlier, self.objects = self.objects, found
        for key in earlier | found:
            if earlier.get(key) != found.get(key):
                # It may have been deleted and made anew, so both versions are news.
                for version in (copy[key] for copy in (earlier, found) if key in copy):
                    self._on_change(version)
        self.synced_at = time.time()
        return text_at(page, "metadata", "resourceVersion")

    def _watch(self, path: str, version: str) -> str:
        for event in self._api.watch(path, resourceVersion=version, **self._query):
            key, version = key_of(event["object"]), event["object"]["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                self.objects.pop(key, None)
                self._on_change(self._keep(event["object"]))
            elif event["type"] != "BOOKMARK" and (kept := self._keep(event["object"])) != self.objects.get(key):
                self.objects[key] = kept
                self._on_change(kept)
            self.synced_at = time.time()
        self.synced_at = time.time()
        return version


def _wait(delay: float) -> float:
    """Sleep for up to a delay, so that replicas do not all return at once, and return the next delay."""
    time.sleep(delay * random.uniform(0.75, 1))
    return min(2 * delay, _LONGEST_DELAY)
