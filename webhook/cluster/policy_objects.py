"""The policies that are objects in a cluster, and its namespaces' labels: where they are, and a live copy of them."""

from collections.abc import Callable

from webhook.cluster.api import Api
from webhook.cluster.informer import Informer
from webhook.kube.objects import Object, map_at

NAMESPACES = "/api/v1/namespaces"
ROOT = "/apis/raypolicy.dev/v1"
PLURALS = {"AcceleratorCatalog": "acceleratorcatalogs", "RayPolicy": "raypolicies", "RayTeamPolicy": "rayteampolicies"}
_KEPT_METADATA = ("name", "namespace", "uid", "generation", "creationTimestamp")


def path_of(stored: Object) -> str:
    metadata = stored["metadata"]
    within = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"{ROOT}{within}/{PLURALS[stored['kind']]}/{metadata['name']}"


def labels_of(namespace: Object) -> Object:
    return map_at(namespace, "metadata", "labels")


def trimmed(stored: Object) -> Object:
    return stored | {"metadata": {key: value for key, value in stored["metadata"].items() if key in _KEPT_METADATA}}


class PolicyInformers:
    """The callbacks run on the mirrors' threads."""

    def __init__(self, api: Api, on_objects: Callable[[], None], on_labels: Callable[[], None]) -> None:
        self._api = api
        self._namespaces = Informer(api, NAMESPACES, lambda changed: on_labels(), labels_of)
        self._kinds = [
            Informer(api, f"{ROOT}/{plural}", lambda changed: on_objects(), trimmed) for plural in PLURALS.values()
        ]

    @property
    def synced_at(self) -> float:
        return min(mirror.synced_at for mirror in (self._namespaces, *self._kinds))

    def objects(self) -> list[Object]:
        return [stored for mirror in self._kinds for stored in list(mirror.objects.values())]

    def all_labels(self) -> dict[str, Object]:
        return {name: labels for (_, name), labels in self._namespaces.objects.copy().items()}

    def labels(self, namespace: str) -> Object:
        """A namespace that the watch has not seen yet is fetched."""
        return self._namespaces.objects.get(("", namespace)) or labels_of(self._api.get(f"{NAMESPACES}/{namespace}"))
