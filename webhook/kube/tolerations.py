"""Which taints a toleration covers."""

from collections.abc import Iterable

from webhook.kube.objects import Object


def tolerates(toleration: Object, taint: Object) -> bool:
    """Whether a toleration matches a taint."""
    if toleration.get("effect") and toleration["effect"] != taint.get("effect"):
        return False
    if toleration.get("key") and toleration["key"] != taint.get("key"):
        return False
    return toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or "")


def covers(held: Object, wanted: Object) -> bool:
    """Whether adding `wanted` beside `held` would gain nothing."""
    is_as_wide = held.get("operator") == "Exists" or wanted.get("operator") != "Exists"
    lasts_as_long = held.get("tolerationSeconds") in (None, wanted.get("tolerationSeconds"))
    return is_as_wide and lasts_as_long and tolerates(held, wanted)


class Held:
    """A pod's tolerations, indexed so that adding a thousand takes a thousand steps."""

    def __init__(self, held: Iterable[Object]) -> None:
        self._by_taint: dict[tuple[str, str | None], list[Object]] = {}
        for toleration in held:
            self._by_taint.setdefault(_taint_of(toleration), []).append(toleration)

    def gains(self, wanted: Object) -> bool:
        """Add a toleration unless a held one covers the same taints, and return whether the toleration was added."""
        key, value = taint = _taint_of(wanted)
        near = (taint, (key, None), ("", value), ("", None))
        candidates = (held for similar in near for held in self._by_taint.get(similar, ()))
        if any(covers(held, wanted) for held in candidates):
            return False
        self._by_taint.setdefault(taint, []).append(wanted)
        return True


def _taint_of(toleration: Object) -> tuple[str, str | None]:
    value = None if toleration.get("operator") == "Exists" else str(toleration.get("value") or "")
    return toleration.get("key") or "", value


def describe(toleration_or_taint: Object) -> str:
    """Spell a toleration or a taint as kubectl does, such as `key=value:NoSchedule`."""
    key, value, effect = (toleration_or_taint.get(name) for name in ("key", "value", "effect"))
    return f"{key or '*'}{f'={value}' if value else ''}{f':{effect}' if effect else ''}"
