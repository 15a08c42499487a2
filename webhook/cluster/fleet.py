"""Keeps the fleet in a ConfigMap, so that all replicas agree on it, and it outlives them and a pool at zero."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from webhook.cluster.api import CONFLICT, Api, ClusterError
from webhook.cluster.informer import Informer
from webhook.kube import devices
from webhook.kube.objects import Object, list_at, map_at, text_at
from webhook.kube.store import COLLECTIONS
from webhook.policy.fleet import KEY, Fleet, SeenNode, Sight
from webhook.server.handover import ClusterFiles

NODES = "/api/v1/nodes"
# A node lists its images, and a slice its devices, so a page of either is large.
_PAGE_SIZE = "100"
# How long a new API group, or a new day, may go unseen.
_QUIET_SECONDS = 20


def path_of(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps/{name}"


def stored_in(config_map: Object | None) -> Fleet:
    return Fleet.decode(text_at(config_map, "data", KEY))


def api_groups(api: Api) -> list[str]:
    return [group["name"] for group in list_at(api.get("/apis"), "groups")]


def follow(api: Api, namespace: str, name: str, on_change: Callable[[str], None]) -> Informer[str]:
    """Follow the text of the stored fleet."""
    collection, own = path_of(namespace, name).rpartition("/")[0], f"metadata.name={name}"
    return Informer(api, collection, on_change, lambda one: text_at(one, "data", KEY), fieldSelector=own)


class FleetKeeper:
    """One replica's part. It adds what it sees to the ConfigMap, and hands its server what the ConfigMap then has."""

    def __init__(self, api: Api, files: ClusterFiles, wake: Callable[[], None], *, name: str, namespace: str) -> None:
        def on_stored(text: str) -> None:
            self._note_change(text)
            wake()

        self._api, self._files, self._path = api, files, path_of(namespace, name)
        self._has_news, self._due_at = False, 0.0
        follow(api, namespace, name, on_stored)
        changed = self._note_change
        self._flavors = Informer(
            api, COLLECTIONS["ResourceFlavor"], changed, lambda one: map_at(one, "spec", "nodeLabels")
        )
        self._classes = Informer(api, COLLECTIONS["DeviceClass"], changed, devices.offer_of)
        self._slices = Informer(api, COLLECTIONS["ResourceSlice"], changed, devices.published_in, limit=_PAGE_SIZE)
        self._nodes: Informer[SeenNode] | None = None
        self._flavor_keys: set[str] = set()

    def _note_change(self, changed: object) -> None:
        self._has_news = True

    def run_round(self) -> None:
        if not self._has_news and time.monotonic() < self._due_at and self._files.fleet.path.exists():
            return
        # Set first, so that neither a change from now on nor a round that fails is lost.
        self._has_news, self._due_at = False, 0.0
        if sight := self._sight():
            self._keep(sight)
            self._due_at = time.monotonic() + _QUIET_SECONDS

    def _sight(self) -> Sight | None:
        """Return what the cluster has now, or None while some of it is unread."""
        if not all(informer.synced_at for informer in (self._flavors, self._classes, self._slices)):
            return None
        flavors = self._flavors.by_name()
        keys = {key for labels in flavors.values() for key in labels}
        # Few of a node's labels are kept, so the nodes are read again when the flavors come to use others.
        if self._nodes is None or keys != self._flavor_keys:
            if self._nodes:
                self._nodes.stop()
            keep, self._flavor_keys = partial(SeenNode.of, flavor_keys=keys), keys
            self._nodes = Informer(self._api, NODES, self._note_change, keep, limit=_PAGE_SIZE)
        if not self._nodes.synced_at:
            return None
        published = devices.by_node(self._slices.values())
        return Sight(self._nodes.by_name(), published, self._classes.values(), flavors, api_groups(self._api))

    def _keep(self, sight: Sight) -> None:
        stored = self._api.find(self._path)
        # With its ConfigMap deleted, a replica remembers by itself until the chart makes another.
        earlier = stored_in(stored) if stored else Fleet.decode(self._files.fleet.written or "")
        text = earlier.after(sight, datetime.now(UTC).date()).encode()
        try:
            if stored and text != text_at(stored, "data", KEY):
                self._api.put(self._path, stored | {"data": {KEY: text}})
        except ClusterError as error:
            if error.status != CONFLICT:  # A replica that cannot write must start all the same.
                self._files.fleet.write(text)
            raise
        self._files.fleet.write(text)
