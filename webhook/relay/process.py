"""The relay's process: its policies, its watches, its queue and workers, and the routes for probes and metrics."""

import heapq
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, generate_latest

from webhook import stand_ins
from webhook.cluster import fleet, informer
from webhook.cluster.api import CONFLICT, NOT_FOUND, Api, ClusterError
from webhook.cluster.informer import Informer
from webhook.cluster.policy_objects import PolicyInformers
from webhook.cluster.store import LiveStore
from webhook.engine.relaying import RAY_KINDS
from webhook.files.source import InputError, Locations
from webhook.kube.objects import Object, dig, key_of, labels_of
from webhook.policy import values
from webhook.policy.assembly import GoodFiles
from webhook.policy.fleet import Fleet
from webhook.policy.namespaces import Namespace
from webhook.policy.policy_set import PolicySet
from webhook.relay.pairs import ACTIONS, REGISTRY, Key, Pairs
from webhook.server import logs
from webhook.server.logs import FailureLog, log

_FIRST_DELAY, _LONGEST_DELAY = 0.05, 10.0
_WORKERS = 8
_WAITING = Gauge("raypolicy_relay_waiting", "Stand-ins that wait for their turn or for another try", registry=REGISTRY)
_AGE = Gauge("raypolicy_relay_state_age_seconds", "Time since the API server confirmed every watch", registry=REGISTRY)
_DROPPED = Counter("raypolicy_log_lines_dropped", "Lines that the log's reader had no room for", registry=REGISTRY)


class WorkQueue:
    """Gives a key to one thread at a time, and brings a key that fails back ever more slowly."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[Key, float] = {}
        self._order: list[tuple[float, Key]] = []
        # Those that are being worked on, and whether each has changed meanwhile.
        self._taken: dict[Key, bool] = {}
        self._delays: dict[Key, float] = {}

    def __len__(self) -> int:
        return len(self._due)

    def add(self, key: Key, delay: float = 0) -> None:
        with self._changed:
            due = time.monotonic() + delay
            if key in self._taken:
                self._taken[key] = True
            elif due < self._due.get(key, due + 1):
                self._due[key] = due
                heapq.heappush(self._order, (due, key))
                self._changed.notify()

    def take(self) -> Key:
        """Wait for a key that is due, and hold the key until `give_back`."""
        with self._changed:
            while True:
                wait = self._order[0][0] - time.monotonic() if self._order else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                due, key = heapq.heappop(self._order)
                if self._due.get(key) == due:
                    del self._due[key]
                    self._taken[key] = False
                    return key

    def give_back(self, key: Key, *, is_done: bool) -> None:
        """Release a key, and queue the key again if the work failed or the objects changed meanwhile."""
        with self._changed:
            delay = self._delays.pop(key, _FIRST_DELAY)
            if not is_done:
                self._delays[key] = min(2 * delay, _LONGEST_DELAY)
            if (has_changed := self._taken.pop(key)) or not is_done:
                self.add(key, 0 if has_changed else delay)


class RelayPolicies:
    """The same files and objects as the webhook's, read at each use so that they are as new as the mounted files."""

    def __init__(self, api: Api, path: Locations, *, watches_cluster: bool, fleet_config_map: str | None) -> None:
        self._files = GoodFiles(path, sees_namespaces=watches_cluster)
        self._lock = threading.Lock()
        self._is_stale = True
        self.informers = PolicyInformers(api, self._note_change, lambda _: None) if watches_cluster else None
        namespace, _, name = (fleet_config_map or "").partition("/")
        self.fleet = fleet.follow(api, namespace, name, self._note_change) if name else None
        self._store = LiveStore(api)
        self._sources: dict[str, str] = {}
        self._current: PolicySet | None = None
        self._failures = FailureLog("policies not loaded; the last good ones serve")

    def current(self) -> PolicySet:
        """Return the last good policies. Raise only if the files have never been good."""
        with self._lock:
            try:
                sources = self._files.read()
                if sources != self._sources or self._is_stale:
                    self._sources, self._is_stale = sources, False
                    self._current, self._failures.cause = self._assemble(sources), ""
            except InputError as error:
                if self._current is None:
                    raise
                self._failures.failed(str(error))
                with suppress(InputError):
                    self._current = self._assemble(self._files.sources)
            assert self._current
            return self._current.as_of_now()

    def _note_change(self, changed: object) -> None:
        self._is_stale = True

    def _assemble(self, sources: dict[str, str]) -> PolicySet:
        live = self.informers
        self._files.fleet = Fleet.decode("".join(self.fleet.values())) if self.fleet else None
        policies = self._files.offer(sources, live.objects() if live else ()).policies.with_store(self._store)
        return policies.with_namespaces(lambda name: Namespace.of(name, live.labels(name))) if live else policies


class Relay:
    """Watches the stand-ins and real objects, and has a pool of threads bring each changed pair into step."""

    def __init__(self, api: Api, path: Locations, *, watches_cluster: bool, fleet_config_map: str | None) -> None:
        self._policies = RelayPolicies(api, path, watches_cluster=watches_cluster, fleet_config_map=fleet_config_map)
        self._pairs = Pairs(api, self._policies.current)
        self._queue = WorkQueue()
        # For each stand-in, by uid, the versions of real objects that have come since it was last in step.
        self._seen: dict[Key, dict[str, Object]] = {}
        self._lock = threading.Lock()
        self.is_ready = False
        self._informers: dict[str, Informer[Object]] = {}
        for kind in stand_ins.KINDS:
            collection = RAY_KINDS[kind].resource.path()
            self._informers[kind] = Informer(api, collection, self._on_change, _outline, labelSelector=stand_ins.ROLE)
        _WAITING.set_function(lambda: len(self._queue))
        _AGE.set_function(lambda: time.time() - (self._synced_at() or time.time()))

    def run(self) -> None:
        while not self._synced_at():
            time.sleep(0.1)
        log("info", "relaying", revision=self._policies.current().revision)
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, daemon=True).start()
        self.is_ready = True
        threading.Event().wait()

    def _synced_at(self) -> float:
        watches = (*self._informers.values(), self._policies.informers, self._policies.fleet)
        return min(watch.synced_at for watch in watches if watch)

    def _on_change(self, outline: Object) -> None:
        kind, (namespace, name) = outline["kind"], key_of(outline)
        if labels_of(outline).get(stand_ins.ROLE) != stand_ins.REAL:
            self._queue.add(Key(kind, namespace, name))
            return
        source_namespace, _, rest = stand_ins.source_of(outline).partition("/")
        try:
            key = Key(kind, values.namespace(source_namespace), name)
        except ValueError:
            return
        if rest.startswith(f"{name}/"):
            with self._lock:
                self._seen.setdefault(key, {})[outline["metadata"]["uid"]] = outline
            self._queue.add(key)

    def _work(self) -> None:
        while True:
            key = self._queue.take()
            with self._lock:
                seen = dict(self._seen.get(key, {}))
            is_done = self._reconcile(key, list(seen.values()))
            if is_done:
                self._forget_deleted(key, seen)
            self._queue.give_back(key, is_done=is_done)

    def _reconcile(self, key: Key, seen: list[Object]) -> bool:
        try:
            return self._pairs.reconcile(key, seen)
        except ClusterError as error:
            # Those two mean that an object changed under it, which is usual.
            if error.status not in (CONFLICT, NOT_FOUND):
                ACTIONS.labels(key.kind, "error").inc()
                log("warning", "not in step; trying again", **key._asdict(), cause=str(error)[:1000])
        except Exception as error:  # One odd object must not stop the others. The message might quote an env value.
            ACTIONS.labels(key.kind, "error").inc()
            stack = [*traceback.format_tb(error.__traceback__), type(error).__name__]
            log("error", "internal error", **key._asdict(), stack=stack)
        return False

    def _forget_deleted(self, key: Key, handled: dict[str, Object]) -> None:
        live = self._informers[key.kind].objects
        with self._lock:
            seen = self._seen.pop(key, {})
            alive = {dig(live.get(key_of(outline)), ("metadata", "uid")) for outline in seen.values()}
            left = {uid: outline for uid, outline in seen.items() if outline is not handled.get(uid) or uid in alive}
            if left:
                self._seen[key] = left


def _outline(resource: Object) -> Object:
    """Cut a resource down to what shows a change, the owner and the end state."""
    kept = ("name", "namespace", "uid", "generation", "deletionTimestamp", "labels", "annotations")
    metadata = {key: resource["metadata"][key] for key in kept if key in resource["metadata"]}
    return {"kind": resource["kind"], "metadata": metadata, "status": resource.get("status")}


def serve(relay: Relay, host: str, port: int) -> None:
    """Run the relay and its routes until a signal. Nothing needs finishing, as every step may be cut short."""

    class Routes(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body = 404, b"The routes are GET /healthz, GET /readyz, GET /metrics.\n"
            if self.path == "/metrics":
                status, body = 200, generate_latest(REGISTRY)
            elif self.path in ("/healthz", "/readyz"):
                is_well = relay.is_ready or self.path == "/healthz"
                status, body = (200, b"ok\n") if is_well else (503, b"still reading\n")
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A probe is no news."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    logs.never_wait(_DROPPED.inc)
    informer.end_with_any_thread()
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    threading.Thread(target=Server((host, port), Routes).serve_forever, daemon=True).start()
    relay.run()
