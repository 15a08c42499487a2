"""Spells the replicas' entries, puts them beside the chart's own in the two configurations, and takes them out again.

The chart's entries serve until a replica has written its own, so an install and an upgrade leave no gap. They stay in
place afterwards, switched off by a selector that the chart does not set. So no deployment tool sees a difference, and
a rollback finds them with their `caBundle`.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping

import orjson

from webhook.cluster.settings import CONTROLLERS, DIGEST, Settings, is_kept
from webhook.kinds import Resource
from webhook.kube.objects import Object, dig, list_at, map_at, text_at
from webhook.kube.selectors import Term

PODS = Resource("v1", "Pod", "pods")
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
_SUPERSEDED = {
    "matchExpressions": [
        {"key": "raypolicy.dev/superseded", "operator": "Exists"},
        {"key": "raypolicy.dev/superseded", "operator": "DoesNotExist"},
    ]
}
_CALL = ("admissionReviewVersions", "sideEffects", "timeoutSeconds")


def make_entry(name: str, rule: Object, namespaces: Term, conditions: Mapping[str, str], objects: Term = ()) -> Object:
    """Spell out every default, so that an entry equals the one that the API server stores.

    The name ends in `.closed` or `.open`, which says what becomes of a request while no replica answers.
    """
    matching = [{"name": title, "expression": expression} for title, expression in conditions.items() if expression]
    return {
        "name": f"{name}.raypolicy.dev",
        "failurePolicy": "Fail" if name.endswith(".closed") else "Ignore",
        "reinvocationPolicy": "IfNeeded",
        "matchPolicy": "Equivalent",
        "rules": [rule],
        "namespaceSelector": _selector(namespaces),
        "objectSelector": _selector(objects),
    } | ({"matchConditions": matching} if matching else {})


def rule_for(resource: Resource, *operations: str, subresource: str = "") -> Object:
    return {
        "apiGroups": [resource.group],
        "apiVersions": [resource.api_version.rpartition("/")[2]],
        "resources": [f"{resource.plural}/{subresource}".removesuffix("/")],
        "operations": list(operations),
        "scope": "Namespaced",
    }


def outside(name: str, term: Term | None) -> Iterator[tuple[str, Term]]:
    """Yield named selectors that together match just what one does not, and of which no two match the same."""
    if term is None:
        yield name, ()
        return
    for index, requirement in enumerate(term):
        opposite = requirement._replace(operator=_OPPOSITES[requirement.operator])
        yield f"{name}-{index + 1}" if index else name, (*term[:index], opposite)


def _selector(term: Term) -> Object:
    return {"matchExpressions": [requirement.to_json() for requirement in term]} if term else {}


def charts_entries(configuration: Object) -> list[Object]:
    return [entry for entry in list_at(configuration, "webhooks") if not is_kept(entry)]


def kept_entries(configuration: Object) -> list[Object]:
    return [entry for entry in list_at(configuration, "webhooks") if is_kept(entry)]


def secret_of(entry: Object) -> str:
    """Return what follows the route in an entry's path. It is empty in the chart's entries."""
    return text_at(entry, "clientConfig", "service", "path")[1:].partition("/")[2]


def secrets_in_use(configuration: Object) -> set[str]:
    entries = list_at(configuration, "webhooks")
    return {secret_of(entry) for entry in entries if entry.get("rules") and entry.get("objectSelector") != _SUPERSEDED}


def copies_of_charts(configuration: Object) -> list[Object]:
    """Return the replicas' version of the chart's validating entries, which need only another path."""
    entries = (entry for entry in charts_entries(configuration) if entry.get("rules"))
    return [entry | {"name": _name_of_copy(entry), "objectSelector": {}} for entry in entries]


def _name_of_copy(entry: Object) -> str:
    return text_at(entry, "name").replace(".", ".closed." if entry["failurePolicy"] == "Fail" else ".open.", 1)


def with_entries(configuration: Object, entries: Iterable[Object], secret: str, notes: Object) -> Object:
    """Return a configuration in which the replicas' entries serve. They call the server as the chart's do."""
    own = charts_entries(configuration)
    if bundle := Settings(configuration).ca_bundle:
        own = [entry | {"clientConfig": entry["clientConfig"] | {"caBundle": bundle}} for entry in own]
    model = next((entry for entry in own if dig(entry, ("clientConfig", "caBundle"))), own[0])
    service = model["clientConfig"]["service"]
    client = model["clientConfig"] | {"service": service | {"path": f"{service['path']}/{secret}".removesuffix("/")}}
    kept = [entry | {key: model[key] for key in _CALL} | {"clientConfig": client} for entry in entries]
    superseded = [entry | {"objectSelector": _SUPERSEDED} for entry in own]
    return _with(configuration, superseded + kept, notes | {DIGEST: _digest(kept)})


def without_entries(configuration: Object) -> Object:
    """Return a configuration as the chart made it."""
    own = charts_entries(configuration)
    restored = [
        entry | {"objectSelector": {}} if entry.get("objectSelector") == _SUPERSEDED else entry for entry in own
    ]
    return _with(configuration, restored, {})


def is_intact(configuration: Object) -> bool:
    """Whether the replicas' entries serve alone, and are as some replica wrote them."""
    noted = text_at(configuration, "metadata", "annotations", DIGEST)
    are_superseded = all(entry.get("objectSelector") == _SUPERSEDED for entry in charts_entries(configuration))
    return are_superseded and noted == _digest(kept_entries(configuration))


def is_same(one: Object, other: Object) -> bool:
    """Compare two versions of a configuration, in which a server-side apply may have ordered the entries otherwise."""
    first, second = (_by_name(list_at(version, "webhooks")) for version in (one, other))
    return first == second and map_at(one, "metadata", "annotations") == map_at(other, "metadata", "annotations")


def _with(configuration: Object, entries: list[Object], notes: Object) -> Object:
    annotations = map_at(configuration, "metadata", "annotations")
    annotations = {key: text for key, text in annotations.items() if key not in (CONTROLLERS, DIGEST)} | notes
    return configuration | {"metadata": configuration["metadata"] | {"annotations": annotations}, "webhooks": entries}


def _by_name(entries: list[Object]) -> dict[str, Object]:
    return {entry["name"]: entry for entry in entries}


def _digest(entries: list[Object]) -> str:
    """Leave out `clientConfig`, whose `caBundle` others write and whose secret must not be derivable."""
    plain = _by_name([entry | {"clientConfig": None} for entry in entries])
    return hashlib.sha256(orjson.dumps(plain, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
