"""All the policies in force, indexed so that a review costs the same with ten as with a thousand."""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import Self

from webhook.files.source import Place, Problem
from webhook.kinds import BUNDLED, Declarations
from webhook.kube import selectors
from webhook.kube.store import NO_STORE, Store
from webhook.policy.catalog import Catalog
from webhook.policy.fleet import Fleet
from webhook.policy.namespaces import Lookup, Namespace, unlabelled
from webhook.policy.rules import Intent, Policy, without_unallowed_teams

_STRENGTH = attrgetter("strength")
_without_labels = lru_cache(maxsize=1024)(Namespace)


class PolicySet:
    """The policies, the catalog and the workload kinds, and the ways to learn of the cluster."""

    def __init__(
        self,
        policies: Iterable[Policy],
        catalog: Catalog,
        *,
        revision: str,
        places: dict[str, Place],
        warnings: list[Problem],
        bundled: Policy | None = None,
        kinds: Declarations = BUNDLED,
        fleet: Fleet | None = None,
    ) -> None:
        # Those that have expired are here too, and are not among `policies`.
        self.by_name = {policy.name: policy for policy in sorted(policies, key=_STRENGTH)}
        for exception in [one for one in self.by_name.values() if one.relaxes and not one.has_own_kinds]:
            relaxed = (self.by_name[name] for name in exception.relaxes if name in self.by_name)
            named = frozenset(kind for one in relaxed for kind in one.kinds or kinds.default.match_kinds)
            self.by_name[exception.name] = replace(exception, kinds=named)
        # It serves the annotations of a pod that no other policy matches, whether or not it is among `policies`.
        self.bundled = bundled
        self.catalog, self.kinds = catalog, kinds
        self.revision = revision
        # File and line by cause. They stay out of the record, which must be the same wherever the files lie.
        self.places = places
        self.warnings = warnings
        self._lookup: Lookup = unlabelled
        self.store = NO_STORE
        # The nodes that the cluster has had, if anybody has looked.
        self.fleet = fleet
        self._index_unexpired()

    def _index_unexpired(self) -> None:
        self.policies = tuple(policy for policy in self.by_name.values() if not policy.has_expired)
        self._next_expiry = min((one.expires.timestamp() for one in self.policies if one.expires), default=math.inf)
        self._successor: Self | None = None
        self.needs_labels = any(policy.needs_labels for policy in self.policies)
        self.needs_names = any(policy.names for policy in self.policies)
        self.has_exceptions = any(policy.relaxes for policy in self.policies)
        # The families for which every policy is, so that a review need not work out its object's kind.
        self.whole_families = frozenset(self.kinds.families).intersection(
            *(one.whole_families for one in self.policies)
        )
        # By a name or a label that a namespace must have. Under None are those that need neither.
        self._index: dict[str | tuple[str, str] | None, list[Policy]] = defaultdict(list)
        for policy in self.policies:
            for key in _keys_of(policy):
                self._index[key].append(policy)
        self.covering_in = lru_cache(maxsize=16384)(self._covering)

    def as_of_now(self) -> Self:
        """Return the set without the policies that have expired since. It is the same object until the next does."""
        if time.time() < self._next_expiry:
            return self
        if self._successor is None:
            successor = copy(self)
            successor._index_unexpired()
            self._successor = successor
        return self._successor.as_of_now()

    def with_namespaces(self, lookup: Lookup) -> Self:
        made = copy(self)
        made._lookup, made._successor = lookup, None
        return made

    def with_store(self, store: Store) -> Self:
        made = copy(self)
        made.store, made._successor = store, None
        return made

    def without_labels_of(self, names: Collection[str]) -> Self:
        return self.with_namespaces(lambda name: unlabelled(name) if name in names else self._lookup(name))

    def enforces_by_labels(self, namespace: str) -> bool:
        """Whether the namespace's labels could change more than what an audit reports."""
        return any(policy.needs_labels and not policy.audit and policy.covers(namespace) for policy in self.policies)

    def namespace(self, name: str) -> Namespace:
        """Return a namespace, and look its labels up only if some policy needs labels."""
        return self._lookup(name) if self.needs_labels else _without_labels(name)

    def covering(self, namespace: str) -> tuple[Policy, ...]:
        """List the policies for a namespace, weakest first."""
        return self.covering_in(self.namespace(namespace))

    def named(self, name: str, namespace: str) -> Policy | None:
        """Return the policy that an annotation names. A team's own policy comes before the platform's."""
        return self.by_name.get(f"{namespace}/{name}") or (None if "/" in name else self.by_name.get(name))

    def why_not(self, policy: Policy, namespace: str, labels: Mapping[str, str], intent: Intent) -> str | None:
        """Word why a policy does not match a pod, or return None if the policy matches."""
        if reason := policy.why_not(namespace, labels, intent):
            return reason
        if unmet := selectors.unmet(policy.namespace_selector, dict(self.namespace(namespace).labels)):
            return f"its namespaceSelector needs the label {selectors.describe(unmet)} on namespace {namespace}"
        allowing = (other for other in self.covering(namespace) if other.allows_teams and not other.audit)
        if policy.team and all(other.why_not(namespace, labels, intent) for other in allowing):
            return "no RayPolicy that matches this pod has allowTeamPolicies: true"
        return None

    def _covering(self, namespace: Namespace) -> tuple[Policy, ...]:
        labels = dict(namespace.labels)
        candidates = (
            policy for key in (None, namespace.name, *namespace.labels) for policy in self._index.get(key, ())
        )
        named = (policy for policy in candidates if policy.covers(namespace.name))
        found = [policy for policy in named if not selectors.unmet(policy.namespace_selector, labels)]
        return tuple(sorted(without_unallowed_teams(found), key=_STRENGTH))


def _keys_of(policy: Policy) -> Iterable[str | tuple[str, str] | None]:
    if policy.namespaces is not None and not policy.namespaces.has_globs:
        return policy.namespaces.literal
    needed = next((requirement for requirement in policy.namespace_selector if requirement.operator == "In"), None)
    return {(needed.key, value) for value in needed.values} if needed else [None]
