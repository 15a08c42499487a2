"""Finds the namespaced objects that a spec names, which must all be in the spec's own namespace."""

from webhook.kube.objects import Json, text_at

# By the key of a map, the kind of object that the map's `name` is of.
_MAPS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "nodePublishSecretRef", "imagePullSecrets"), "Secret"),
}
# The keys whose value is a name, wherever they stand.
_NAMES = {
    **dict.fromkeys(("serviceAccountName", "serviceAccount"), "ServiceAccount"),
    "secretName": "Secret",
    "claimName": "PersistentVolumeClaim",
    "resourceClaimName": "ResourceClaim",
    "resourceClaimTemplateName": "ResourceClaimTemplate",
    "endpoints": "Endpoints",
}
# The keys of a map that has both a kind and a name.
_TYPED = ("dataSource", "dataSourceRef")
# The maps whose keys are the author's, and mean nothing to Kubernetes.
_FREE = {"metadata", "labels", "annotations", "matchLabels", "nodeSelector", "clusterSelector", "rayStartParams"}
_FREE |= {"volumeAttributes", "options"}


def named_in(spec: Json) -> list[str]:
    """List each object that a spec names, as KIND NAME. Every namespace has the account `default`."""
    found: set[tuple[str, str]] = set()
    unread = [("", spec)]
    while unread:
        key, value = unread.pop()
        if isinstance(value, list):
            unread += ((key, item) for item in value)
        elif isinstance(value, dict) and key not in _FREE:
            is_typed = key in _TYPED and not value.get("namespace")
            found.add((text_at(value, "kind") if is_typed else _MAPS.get(key, ""), text_at(value, "name")))
            unread += value.items()
        elif isinstance(value, str):
            found.add((_NAMES.get(key, ""), value))
    return sorted(f"{kind} {name}" for kind, name in found - {("ServiceAccount", "default")} if kind and name)
