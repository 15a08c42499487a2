"""Where a cluster has its policy objects and namespace labels, and a live copy of both."""

from collections.abc import Callable, Iterable

from webhook.cluster.api import NOT_FOUND, Api, ClusterError
from webhook.cluster.informer import Informer
from webhook.kube.objects import Object, labels_of

NAMESPACES = "/api/v1/namespaces"
ROOT = "/apis/raypolicy.dev/v1"
PLURALS = {"AcceleratorCatalog": "acceleratorcatalogs", "RayPolicy": "raypolicies", "RayTeamPolicy": "rayteampolicies"}
PLURALS["WorkloadKind"] = "workloadkinds"
_KEPT_METADATA = ("name", "namespace", "uid", "generation", "creationTimestamp")
_OnChange = Callable[[Object], None]


def path_of(stored: Object) -> str:
    metadata = stored["metadata"]
    within = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"{ROOT}{within}/{PLURALS[stored['kind']]}/{metadata['name']}"


def read(api: Api, kinds: Iterable[str]) -> list[Object]:
    """List the policy objects of some kinds, as the API server has them now."""
    found: list[Object] = []
    for kind in kinds:
        try:
            found += api.items(f"{ROOT}/{PLURALS[kind]}")
        except ClusterError as error:
            if error.status != NOT_FOUND:  # A command may be newer than the chart.
                raise
    return found


def _trimmed(stored: Object) -> Object:
    """Drop the metadata that changes without an edit, so that only an edit counts as news."""
    return stored | {"metadata": {key: value for key, value in stored["metadata"].items() if key in _KEPT_METADATA}}


class PolicyInformers:
    """Watches the policy objects and the namespaces. The callbacks run on the informers' threads."""

    def __init__(self, api: Api, on_object: _OnChange, on_labels: _OnChange, kinds: Iterable[str] = PLURALS) -> None:
        self._api = api
        self._namespaces = Informer(api, NAMESPACES, on_labels, labels_of)
        self._kinds = [Informer(api, f"{ROOT}/{PLURALS[kind]}", on_object, _trimmed) for kind in kinds]

    @property
    def synced_at(self) -> float:
        """When the API server last confirmed every copy, or 0 until each has been read."""
        return min(informer.synced_at for informer in (self._namespaces, *self._kinds))

    def objects(self) -> list[Object]:
        return [stored for informer in self._kinds for stored in informer.values()]

    def all_labels(self) -> dict[str, Object]:
        return self._namespaces.by_name()

    def labels(self, namespace: str) -> Object:
        """Return one namespace's labels, and fetch a namespace that the watch has not seen yet."""
        return self._namespaces.objects.get(("", namespace)) or labels_of(self._api.get(f"{NAMESPACES}/{namespace}"))
