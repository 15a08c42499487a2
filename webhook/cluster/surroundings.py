"""What a replica of the chart follows in its cluster, beside the policies: controllers, LimitRanges and its peers."""

from collections.abc import Callable

from webhook.cluster.api import LIVE_PODS, Api, timestamp
from webhook.cluster.informer import Informer
from webhook.kinds import BUNDLED
from webhook.kinds.controllers import Controllers
from webhook.kube.objects import Object, labels_of, list_at, map_at, name_of, text_at
from webhook.kube.pods import default_limits_in
from webhook.server.handover import ClusterFiles

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_FLAG = "--keep-webhooks"


class Surroundings:
    """Watches those, and hands the server what the engine needs. `wake` is called on any change."""

    def __init__(self, api: Api, namespace: str, files: ClusterFiles, wake: Callable[[], None]) -> None:
        def on_change(changed: Object) -> None:
            self._is_stale = True
            wake()

        self._files, self._is_stale = files, True
        self.controllers = Controllers()
        self._found: Object = {}
        self._roles = Informer(api, f"{_RBAC}/clusterroles", on_change, _role)
        self._bindings = Informer(api, f"{_RBAC}/clusterrolebindings", on_change, _binding)
        self._limit_ranges = Informer(api, "/api/v1/limitranges", on_change, _limit_range)
        own = {"labelSelector": "app.kubernetes.io/name=raypolicy", "fieldSelector": LIVE_PODS}
        self._replicas = Informer(api, f"/api/v1/namespaces/{namespace}/pods", on_change, _replica, **own)

    def publish(self) -> bool:
        """Hand on any change, and return whether everything has been read."""
        if not all(one.synced_at for one in (self._roles, self._bindings, self._limit_ranges, self._replicas)):
            return False
        if self._is_stale or not self._found:
            self._is_stale = False
            roles, bindings, limit_ranges = self._roles.values(), self._bindings.values(), self._limit_ranges.values()
            self.controllers = Controllers.found_in(roles, bindings, BUNDLED.families.values())
            self._found = {"controllers": self.controllers._asdict(), "defaultLimits": default_limits_in(limit_ranges)}
        self._files.surroundings.write(self._found)
        return True

    @property
    def has_earlier_replica(self) -> bool:
        """Whether a pod behind the Service may be one that answers no secret path, as in an upgrade or a rollback."""
        now = timestamp()
        # A pod on a lost node is never removed, but has ended by the time of its deletion.
        return any(not pod["keepsEntries"] and (pod["endsAt"] or now) >= now for pod in self._replicas.values())


def _metadata(stored: Object) -> Object:
    return {"name": name_of(stored), "labels": labels_of(stored)}


def _role(role: Object) -> Object:
    rules = [rule for rule in list_at(role, "rules") if any("/status" in name for name in list_at(rule, "resources"))]
    return {"metadata": _metadata(role), "rules": rules}


def _binding(binding: Object) -> Object:
    return {"metadata": _metadata(binding), "roleRef": binding["roleRef"], "subjects": list_at(binding, "subjects")}


def _limit_range(limit_range: Object) -> Object:
    return {"metadata": {"namespace": limit_range["metadata"]["namespace"]}, "spec": map_at(limit_range, "spec")}


def _replica(pod: Object) -> Object:
    arguments = (word for container in list_at(pod, "spec", "containers") for word in list_at(container, "args"))
    return {"keepsEntries": _FLAG in arguments, "endsAt": text_at(pod, "metadata", "deletionTimestamp")}
