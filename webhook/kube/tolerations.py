"""Which taints a toleration covers."""

from webhook.kube.objects import Object


def tolerates(toleration: Object, taint: Object) -> bool:
    if toleration.get("effect") and toleration["effect"] != taint.get("effect"):
        return False
    if toleration.get("key") and toleration["key"] != taint.get("key"):
        return False
    return toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or "")


def covers(held: Object, wanted: Object) -> bool:
    """Whether adding `wanted` beside `held` would gain nothing."""
    return (
        tolerates(held, wanted)
        and (held.get("operator") == "Exists" or wanted.get("operator") != "Exists")
        and held.get("tolerationSeconds") in (None, wanted.get("tolerationSeconds"))
    )


def describe(toleration_or_taint: Object) -> str:
    key, value, effect = (toleration_or_taint.get(name) for name in ("key", "value", "effect"))
    return f"{key or '*'}{f'={value}' if value else ''}{f':{effect}' if effect else ''}"
