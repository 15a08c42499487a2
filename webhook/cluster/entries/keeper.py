"""Keeps the entries in step with the policies and the cluster, and tells the server which paths they call.

Only the API server is to get answers, so the entries call a secret path. A failed call shows that path to the user, and
so it changes: whenever a replica starts, which ends every outage, again once that replica is surely behind the Service,
and at intervals.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import orjson

from webhook.cluster.api import CONFLICT, FIELD_MANAGER, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, Api, ClusterError
from webhook.cluster.entries import configurations, generator
from webhook.cluster.informer import Informer
from webhook.cluster.settings import CONTROLLERS, Settings
from webhook.cluster.surroundings import Surroundings
from webhook.kube.objects import Object, list_at, text_at
from webhook.policy.governed import Reach
from webhook.server.handover import ClusterFiles
from webhook.server.logs import log

_SECRET_SECONDS = 600
_READY_SECONDS = 60
# API servers see a new configuration through a watch, within moments.
_GRACE_SECONDS = 10


class EntryKeeper:
    """One replica's part. Every write is conditional on the version read, so one of two that race reads again.

    Replicas get new policy files at different times. Each therefore writes what it wants only once, or they would take
    turns until the last has the files.
    """

    def __init__(self, api: Api, files: ClusterFiles, wake: Callable[[], None], *, name: str, namespace: str) -> None:
        self._api, self._files, self._name = api, files, name
        self._surroundings = Surroundings(api, namespace, files, wake)
        self._mutating_path = f"{MUTATING_WEBHOOKS}/{name}"
        # The server's questions are answered on other threads.
        self._lock = threading.Lock()
        # After a restart of the keeper alone, the server is answering already.
        self._is_serving = files.secrets.refresh()
        self._in_use: set[str] = set(files.secrets.value)
        # When each secret was last seen in use.
        self._last_used: dict[str, float] = {}
        # The mutating entries that this replica wanted in its last round.
        self._wanted: list[Object] = []
        # Two replicas that start together each make a secret. The first can come and go between two rounds.
        self._seen: deque[str] = deque(maxlen=100)
        self._ready_at = time.time() + _READY_SECONDS

        def on_change(changed: Object) -> None:
            self._seen.extend(changed["secrets"] if self._is_serving else ())
            wake()

        own, collections = f"metadata.name={name}", (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
        self._informers = [Informer(api, path, on_change, _version, fieldSelector=own) for path in collections]

    def run_round(self) -> None:
        # The server's master says what is governed once it has loaded the policies.
        if not self._surroundings.publish() or self._files.governed.value is None:
            return
        if not (self._is_serving or all(informer.synced_at for informer in self._informers)):
            return
        with self._lock:
            found = self._api.webhook_configurations(self._name)
            try:
                self._keep(found)
            except ClusterError as error:
                if error.status != CONFLICT:  # The entries that are there must be answered all the same.
                    self._publish_secrets(found)
                raise
            self._publish_secrets(found)

    def read_secrets(self) -> list[str]:
        """Read the secrets afresh, for a server that was called with one that it does not know."""
        with self._lock:
            return self._publish_secrets(self._api.webhook_configurations(self._name))

    def is_switched_on(self) -> bool:
        return self._api.find(self._mutating_path) is not None

    def _keep(self, found: dict[str, Object]) -> None:
        """Write each configuration that differs, and put what is then stored in `found`."""
        kept = [entry for stored in found.values() for entry in configurations.kept_entries(stored)]
        old_secret = configurations.secret_of(kept[0]) if kept else None
        secret = self._secret_after(old_secret or "")
        for path, stored in found.items():
            if not Settings(stored).is_kept_by_replicas:
                found[path] = self._write(path, stored, configurations.without_entries(stored))
            elif path == self._mutating_path:
                found[path] = self._keep_mutating(path, stored, secret, is_new_secret=secret != old_secret)
            else:
                new = configurations.with_entries(stored, configurations.copies_of_charts(stored), secret, {})
                found[path] = self._disown(path, self._write(path, stored, new))

    def _keep_mutating(self, path: str, stored: Object, secret: str, *, is_new_secret: bool) -> Object:
        settings = Settings(stored)
        controllers = self._surroundings.controllers.with_operators(settings.trusted_operators)
        wanted = generator.mutating(settings, controllers, Reach.from_json(self._files.governed.value))
        entries, noted = wanted, orjson.dumps(controllers._asdict()).decode()
        if wanted == self._wanted and not is_new_secret and configurations.is_intact(stored):
            entries = configurations.kept_entries(stored)
            noted = text_at(stored, "metadata", "annotations", CONTROLLERS)
        new = configurations.with_entries(stored, entries, secret, {CONTROLLERS: noted})
        written = self._write(path, stored, new)
        self._wanted = wanted
        return self._disown(path, written)

    def _secret_after(self, secret: str) -> str:
        """Return the secret to use from now on. A secret begins with the time at which it was made."""
        if self._surroundings.has_earlier_replica:
            return ""
        with suppress(ValueError):
            made_at, now = int(secret.partition("-")[0]), time.time()
            may_have_been_shown = made_at + 1 < self._ready_at < now
            if self._is_serving and abs(now - made_at) < _SECRET_SECONDS and not may_have_been_shown:
                return secret
        return f"{int(time.time())}-{secrets.token_hex(16)}"

    def _write(self, path: str, stored: Object, new: Object) -> Object:
        if configurations.is_same(new, stored):
            return stored
        written = self._api.put(path, new)
        log("info", "webhook entries updated", kind=stored["kind"], entries=len(configurations.kept_entries(written)))
        return written

    def _disown(self, path: str, stored: Object) -> Object:
        """Give up the fields that the replicas wrote, or a rollback's server-side apply would conflict with them."""
        managers = list_at(stored, "metadata", "managedFields")
        others = [manager for manager in managers if manager["manager"] != FIELD_MANAGER]
        if len(others) in (0, len(managers)):
            return stored
        return self._api.put(path, stored | {"metadata": stored["metadata"] | {"managedFields": others}})

    def _publish_secrets(self, found: dict[str, Object]) -> list[str]:
        """Tell the server the secrets in use and, for a moment, those that were. The first time lets it start."""
        in_use = {secret for stored in found.values() for secret in configurations.secrets_in_use(stored)}
        now = time.monotonic()
        seen = {self._seen.popleft() for _ in range(len(self._seen))}
        self._last_used |= dict.fromkeys(in_use | self._in_use | seen, now)
        self._last_used = {secret: used for secret, used in self._last_used.items() if now - used < _GRACE_SECONDS}
        self._in_use, self._is_serving, accepted = in_use, True, sorted(self._last_used)
        self._files.secrets.write(accepted)
        return accepted


def _version(configuration: Object) -> Object:
    return {
        "version": configuration["metadata"]["resourceVersion"],
        "secrets": configurations.secrets_in_use(configuration),
    }
