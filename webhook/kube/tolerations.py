"""Which taints a toleration covers."""

from collections.abc import Iterable, Sequence

from webhook.kube.objects import Object


def tolerates(toleration: Object, taint: Object) -> bool:
    if toleration.get("effect") and toleration["effect"] != taint.get("effect"):
        return False
    if toleration.get("key") and toleration["key"] != taint.get("key"):
        return False
    return toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or "")


def covers(held: Object, wanted: Object) -> bool:
    if held.get("tolerationSeconds") not in (None, wanted.get("tolerationSeconds")):
        return False
    is_as_wide = held.get("operator") == "Exists" or wanted.get("operator") != "Exists"
    return is_as_wide and tolerates(held, wanted)


def gains(held: Iterable[Object], wanted: Sequence[Object]) -> list[int]:
    """List the index of each wanted toleration that no held or earlier one covers, in linear time."""
    if len(wanted) == 1:
        for toleration in held:
            if covers(toleration, wanted[0]):
                return []
        return [0]
    by_taint: dict[tuple[str, str | None], list[Object]] = {}
    for toleration in held:
        by_taint.setdefault(_taint_of(toleration), []).append(toleration)
    gained = []
    for index, new in enumerate(wanted):
        key, value = taint = _taint_of(new)
        near = (taint, (key, None), ("", value), ("", None))
        if not any(covers(toleration, new) for similar in near for toleration in by_taint.get(similar, ())):
            by_taint.setdefault(taint, []).append(new)
            gained.append(index)
    return gained


def _taint_of(toleration: Object) -> tuple[str, str | None]:
    value = None if toleration.get("operator") == "Exists" else str(toleration.get("value") or "")
    return toleration.get("key") or "", value


def describe(toleration_or_taint: Object) -> str:
    """Spell a toleration or a taint as kubectl does, such as `key=value:NoSchedule`."""
    key, value, effect = (toleration_or_taint.get(name) for name in ("key", "value", "effect"))
    return f"{key or '*'}{f'={value}' if value else ''}{f':{effect}' if effect else ''}"
