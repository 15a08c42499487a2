"""Limits what tenants' team policies can take of a replica's memory. Every process holds every team's policies."""

import heapq
from collections.abc import Iterable

from webhook.kube.objects import Json, key_of
from webhook.policy.documents import Document
from webhook.policy.schema import TEAM_KIND

MOST_POLICIES = 32
# A value takes about a kilobyte once it is compiled. benchmarks/tenants.py holds this against the chart's memory limit.
MOST_VALUES = 60_000
_CHARACTERS_A_VALUE = 250


def weight_of(value: Json, above: int = 0) -> int:
    """Count the values in a document. Long text counts as several, as do long keys, which each cause below repeats."""
    if isinstance(value, dict):
        return 1 + sum(weight_of(item, above + len(key)) for key, item in value.items())
    if isinstance(value, list):
        return 1 + sum(weight_of(item, above) for item in value)
    return 1 + (above + len(value or "")) // _CHARACTERS_A_VALUE


def left_out(documents: Iterable[Document]) -> dict[str, str]:
    """Return the team policies that are past a limit, each by its title and with the cause. Give the oldest first.

    Admission cannot see two creates at once, so the limits are held here too. The namespace that has the most gives way
    first, so that no tenant can use up another's room.
    """
    causes: dict[str, str] = {}
    kept: dict[str, list[tuple[str, int]]] = {}
    for document in (document for document in documents if document.kind == TEAM_KIND):
        namespace = key_of(document.data)[0]
        if len(kept.setdefault(namespace, [])) < MOST_POLICIES:
            kept[namespace].append((document.title, weight_of(document.data)))
        else:
            limit = f"namespace {namespace} has {MOST_POLICIES} team policies, which is the limit"
            causes[document.title] = f"{limit}. Delete one."
    heaviest = sorted((-sum(weight for _, weight in own), namespace) for namespace, own in kept.items())
    excess = -sum(weight for weight, _ in heaviest) - MOST_VALUES
    while excess > 0:
        total, namespace = heapq.heappop(heaviest)
        title, weight = kept[namespace].pop()
        causes[title] = (
            f"the cluster's team policies may have {MOST_VALUES:,} values together, and namespace {namespace} has "
            f"the most of them: {-total:,}. Set less in its team policies, or delete one."
        )
        heapq.heappush(heaviest, (total + weight, namespace))
        excess -= weight
    return causes
