"""Comparing by meaning: what a round trip through the API server or a Go client changes is no change."""

from webhook.kube import quantity
from webhook.kube.objects import Json

_QUANTITY_MAPS = frozenset({"requests", "limits", "overhead"})
_QUANTITIES = frozenset({"sizeLimit", "divisor"})
# In these an empty string is a value like any other.
_TEXT_MAPS = frozenset({"labels", "annotations", "nodeSelector", "matchLabels"})
# Go drops these when they are false or 0. For other fields (pointers in Go) false differs from absent.
_ZERO_IS_ABSENT = frozenset(
    {"readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty", "hostPort", "divisor"}
    | {"initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"}
)
# An empty selector matches everything where an absent one matches nothing; an empty class name means "no class".
_EMPTY_IS_A_VALUE = frozenset({"labelSelector", "namespaceSelector", "selector", "storageClassName"})


def meaning(value: Json, key: str = "") -> Json:
    """A form of `value`, found under `key`, that is equal for all its spellings."""
    if isinstance(value, dict):
        if key in _TEXT_MAPS:
            return value
        if key in _QUANTITY_MAPS:
            return {name: _amount(amount) for name, amount in value.items() if amount is not None}
        entries = ((name, meaning(item, name)) for name, item in value.items())
        return {name: item for name, item in entries if not _is_absent(name, item)}
    if isinstance(value, list):
        items = [meaning(item) for item in value]
        return sorted(items, key=_in_any_order) if key == "tolerations" else items
    return _amount(value) if key in _QUANTITIES else value


def _amount(value: Json) -> Json:
    amount = quantity.parse_or_none(value)
    return value if amount is None else amount


def _is_absent(key: str, value: Json) -> bool:
    if value is None or (key == "protocol" and value == "TCP"):
        return True
    if isinstance(value, bool | int | float):
        return not value and key in _ZERO_IS_ABSENT
    return not value and key not in _EMPTY_IS_A_VALUE


def _in_any_order(item: Json) -> str:
    return repr(sorted(item.items()) if isinstance(item, dict) else item)
