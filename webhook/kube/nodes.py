"""An index of a cluster's nodes, so that asking where a pod fits does not look at each node again."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache, reduce
from itertools import accumulate
from operator import or_

import orjson

from webhook.kube import quantity, tolerations
from webhook.kube.objects import Object, dig, labels_of, list_at
from webhook.kube.selectors import Requirement, Term

# A set of nodes, with one bit for each.
NodeSet = int
# These come and go with a node's health, and say nothing of its pool.
PASSING_TAINTS: tuple[str, ...] = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
PASSING_TAINTS += ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/unregistered")
PASSING_TAINTS += ("cloud.google.com/impending-node-termination", "aws-node-termination-handler/")


def blocking_taints(node: Object) -> list[Object]:
    return [taint for taint in list_at(node, "spec", "taints") if taint.get("effect") != "PreferNoSchedule"]


class Nodes:
    """A cluster's nodes, indexed by label, size and taint."""

    def __init__(self, nodes: list[Object], kept_labels: Collection[str] | None = None) -> None:
        """With `kept_labels`, a node may have any other label that it does not list. A null says that it lacks one."""
        self._nodes, self._kept_labels = nodes, kept_labels
        self.all: NodeSet = (1 << len(nodes)) - 1
        self._by_label: dict[str, dict[str | None, NodeSet]] = defaultdict(lambda: defaultdict(int))
        self._by_taint: dict[tuple[str, ...], NodeSet] = defaultdict(int)
        for index, node in enumerate(nodes):
            for key, value in labels_of(node).items():
                self._by_label[key][value] |= 1 << index
            for taint in blocking_taints(node):
                self._by_taint[taint["key"], taint.get("value") or "", taint["effect"]] |= 1 << index
        # A server keeps an index for long, and its users choose the arguments.
        remembered = lru_cache(maxsize=256)
        self.meeting, self._listing = remembered(self._meeting), remembered(self._find_listing)
        self._by_size, self._blocked = remembered(self._sort_by_size), remembered(self._find_blocked)

    def matching(self, term: Term) -> NodeSet:
        return reduce(lambda nodes, requirement: nodes & self.meeting(requirement), term, self.all)

    def with_room(self, resource: str, amount: int) -> NodeSet:
        """Return the nodes that could hold an amount of a resource if no other pod ran there."""
        sizes, at_least = self._by_size(resource)
        return at_least[bisect_left(sizes, amount)]

    def largest(self, resource: str, among: NodeSet) -> int:
        sizes, at_least = self._by_size(resource)
        return sizes[bisect_left(at_least, True, key=lambda nodes: not nodes & among) - 1]

    def blocked(self, held: list[Object]) -> dict[str, NodeSet]:
        """Return the nodes that each taint closes to a pod with the `held` tolerations."""
        return self._blocked(orjson.dumps(held))

    def _meeting(self, requirement: Requirement) -> NodeSet:
        by_value = self._by_label.get(requirement.key, {})
        unlisted = self.all & ~self._listing(requirement.key)
        unknown = 0 if self._kept_labels is None or requirement.key in self._kept_labels else unlisted
        if requirement.operator in ("In", "NotIn"):
            listed = reduce(or_, (by_value.get(value, 0) for value in requirement.values), 0)
            return listed | unknown if requirement.operator == "In" else self.all & ~listed
        accepted = (nodes for value, nodes in by_value.items() if requirement.accepts(value))
        return reduce(or_, accepted, unknown if requirement.needs_label else unlisted)

    def _find_listing(self, key: str) -> NodeSet:
        return reduce(or_, self._by_label.get(key, {}).values(), 0)

    def _sort_by_size(self, resource: str) -> tuple[list[int], list[NodeSet]]:
        """Return the sizes in rising order, and the nodes that have at least each size, and an empty set."""
        by_size: dict[int, NodeSet] = defaultdict(int)
        for index, node in enumerate(self._nodes):
            by_size[quantity.parse_or_none(dig(node, ("status", "allocatable", resource))) or 0] |= 1 << index
        sizes = sorted(by_size)
        return sizes, list(accumulate((by_size[size] for size in reversed(sizes)), or_, initial=0))[::-1]

    def _find_blocked(self, held_as_json: bytes) -> dict[str, NodeSet]:
        held = orjson.loads(held_as_json)
        blocked = {}
        for (key, value, effect), nodes in self._by_taint.items():
            taint = {"key": key, "value": value, "effect": effect}
            if not any(tolerations.tolerates(own, taint) for own in held):
                blocked[tolerations.describe(taint)] = nodes
        return blocked
