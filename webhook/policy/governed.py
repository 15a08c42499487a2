"""Finds the governed namespaces: those in which a workload is refused during an outage, though it asks for nothing.

The API server must know them while no replica answers, so they become one label selector for each kind. A selector
cannot say "or", nor match a pattern. Where the policies need that, it lists namespaces by name, and takes one that it
does not know to be governed.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from webhook.kinds import BUNDLED, Declarations
from webhook.kube.objects import Object
from webhook.kube.selectors import Requirement, Term
from webhook.policy.namespaces import NAME_LABEL, Namespace, unlabelled
from webhook.policy.policy_set import PolicySet
from webhook.policy.rules import Policy

# A selector is repeated in some fifty entries of one object, which etcd must be able to store.
_MOST_BYTES = 16_000
_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_EVERYWHERE: Term = ()


class Reach(NamedTuple):
    """What the entries must know of the policies: the kinds, and four sets of `selectors_by_kind`."""

    kinds: Declarations = BUNDLED
    governed: Mapping[str, Term] = {}
    # Where a policy is for workloads that ask for nothing, whether or not it governs. And where one limits growth.
    named: Mapping[str, Term] = {}
    with_growth_limits: Mapping[str, Term] = {}
    with_required_labels: Mapping[str, Term] = {}

    @classmethod
    def of(cls, policies: PolicySet, known: Collection[Namespace]) -> "Reach":
        return cls(
            policies.kinds,
            governed=selectors_by_kind(policies, known),
            named=selectors_by_kind(policies, known, lambda policy: policy.apply == "always"),
            with_growth_limits=selectors_by_kind(policies, known, lambda policy: policy.limits_growth),
            with_required_labels=selectors_by_kind(policies, known, lambda policy: policy.requires_labels),
        )

    def to_json(self) -> Object:
        maps = (self.governed, self.named, self.with_growth_limits, self.with_required_labels)
        spelled = [{kind: [needed.to_json() for needed in term] for kind, term in terms.items()} for terms in maps]
        return {"kinds": self.kinds.added, "selectors": spelled}

    @classmethod
    def from_json(cls, value: Object) -> "Reach":
        maps = (
            {kind: tuple(map(Requirement.from_json, term)) for kind, term in one.items()} for one in value["selectors"]
        )
        return cls(BUNDLED.with_added(value["kinds"]), *maps)


def selectors_by_kind(
    policies: PolicySet, known: Collection[Namespace], counts: Callable[[Policy], bool] = attrgetter("governs")
) -> dict[str, Term]:
    """Return a selector for each name in `match.kinds`, and under a family's name one for any of its kinds.

    A kind for which no policy `counts` is left out.
    """
    by_name = {namespace.name: namespace for namespace in known}
    governing = [policy for policy in policies.policies if counts(policy) and _adds_any(policy, policies, by_name)]
    selector_for = cache(lambda chosen: _selector_for(chosen, policies, known))
    found = {}
    for family in policies.kinds.families.values():
        for key, kinds in {family.name: family.match_kinds, **{kind: [kind] for kind in family.match_kinds}}.items():
            chosen = frozenset(one for one in governing if any(one.is_for(family.name, kind) for kind in kinds))
            if chosen:
                found[key] = selector_for(chosen)
    return found


def _adds_any(policy: Policy, policies: PolicySet, known: dict[str, Namespace]) -> bool:
    """Whether a policy counts. A team's does not where it is not allowed, or where the platform's cover as much."""
    if not policy.team:
        return True
    covering = policies.covering_in(known.get(policy.team) or unlabelled(policy.team))
    platforms = (other for other in covering if other.governs and not other.team)
    return policy in covering and not any(other.kinds == policy.kinds for other in platforms)


def _selector_for(chosen: frozenset[Policy], policies: PolicySet, known: Collection[Namespace]) -> Term:
    terms = {_term_of(policy) for policy in chosen}
    if _EVERYWHERE in terms:
        return _EVERYWHERE
    exact = None if None in terms else _merged(term for term in terms if term)
    if exact and _fits(value for requirement in exact for value in requirement.values):
        return exact
    governed = {one.name for one in known if not chosen.isdisjoint(policies.covering_in(one))}
    if _fits(others := {one.name for one in known} - governed):
        return (_names("NotIn", others),) if others else _EVERYWHERE
    return (_names("In", governed),) if governed and _fits(governed) else _EVERYWHERE


def _fits(values: Iterable[str]) -> bool:
    return sum(len(f'"{value}",') for value in values) <= _MOST_BYTES


def _term_of(policy: Policy) -> Term | None:
    """Return the selector of a policy's namespaces, or None if it has patterns."""
    included = None if policy.namespaces is None or "*" in policy.namespaces.written else policy.namespaces
    # A policy may name what no namespace can be called, and the API server would refuse a selector with that.
    names, excluded = (list(filter(_NAME.fullmatch, one.literal)) if one else [] for one in (included, policy.excluded))
    if policy.excluded.has_globs or (included and (included.has_globs or not names)):
        return None
    by_name = [_names("In", names)] if included else []
    by_name += [_names("NotIn", excluded)] if excluded else []
    return (*by_name, *policy.namespace_selector)


def _merged(terms: Iterable[Term]) -> Term | None:
    """Join terms that differ only in the values of their first `In`, or return None if they differ in more."""
    values: dict[tuple[str, Term], set[str]] = defaultdict(set)
    for term in terms:
        first = next((requirement for requirement in term if requirement.operator == "In"), None)
        rest = tuple(requirement for requirement in term if requirement is not first)
        values[first.key if first else "", rest].update(first.values if first else ())
    if len(values) != 1:
        return None
    [((key, rest), joined)] = values.items()
    return (Requirement(key, "In", tuple(sorted(joined))), *rest) if key else rest


def _names(operator: str, names: Iterable[str]) -> Requirement:
    return Requirement(NAME_LABEL, operator, tuple(sorted(names)))
