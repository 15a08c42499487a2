"""Finds the ConfigMaps, Secrets and claims that an object names, which must all be in the object's namespace."""

from webhook.kube.objects import Json, text_at

_KINDS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "nodePublishSecretRef", "imagePullSecrets"), "Secret"),
    "authOptions": "Secret",
    "persistentVolumeClaim": "PersistentVolumeClaim",
}


def named_in(spec: Json) -> list[str]:
    """List each object that a spec names, as KIND NAME."""
    found: set[str] = set()
    unread = [("", spec)]
    while unread:
        key, value = unread.pop()
        if isinstance(value, list):
            unread += ((key, item) for item in value)
        elif isinstance(value, dict):
            names = (text_at(value, name_key) for name_key in ("name", "secretName", "claimName") if key in _KINDS)
            found.update(f"{_KINDS[key]} {name}" for name in names if name)
            unread += value.items()
    return sorted(found)
