"""Policies as compiled at load, and the tests of whether a policy applies to a pod."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fnmatch import translate
from functools import cached_property
from typing import NamedTuple

from webhook.files.source import Place
from webhook.kinds import BUNDLED
from webhook.kinds.pod_sets import WORKER, WORKLOAD
from webhook.kube import selectors
from webhook.kube.objects import Object
from webhook.notes import Cause
from webhook.policy.models import Model
from webhook.policy.settings import CHOICE, COUNT, Layer
from webhook.record.format import PREFIX
from webhook.text import listed

# The role, and the key in a policy and in an annotation, of the pod that only starts a job.
SUBMITTER = "submitter"
# The roles that a policy's section `all` does not reach.
OUTSIDE_ALL = (SUBMITTER, WORKLOAD)
# The keys under `allow` whose value is a list of names.
NAME_LISTS = ("serviceAccounts", "priorityClasses", "queues", "queuePriorities", "requiredLabels")
ACCOUNTS, PRIORITY_CLASSES, QUEUES, QUEUE_PRIORITIES, REQUIRED_LABELS = NAME_LISTS
DEADLINE = "activeDeadlineSeconds"


class Patterns:
    """Names and shell-style patterns."""

    __slots__ = ("_pattern", "literal", "written")

    def __init__(self, written: Iterable[str]) -> None:
        self.written = tuple(written)
        self.literal = frozenset(name for name in self.written if not re.search(r"[*?\[]", name))
        globs = [translate(name) for name in self.written if name not in self.literal]
        self._pattern = re.compile("|".join(globs)) if globs else None

    @property
    def has_globs(self) -> bool:
        return self._pattern is not None

    def __contains__(self, name: str) -> bool:
        return name in self.literal or (self._pattern is not None and self._pattern.match(name) is not None)


class Cap(NamedTuple):
    """The most of a resource that a pod or a workload may have, in thousandths. A model's name is a resource too."""

    resource: str
    most: int
    cause: Cause


class AllowedModels(NamedTuple):
    """The accelerator models to which one policy keeps a pod."""

    models: tuple[Model, ...]
    cause: Cause


class AllowedNames(NamedTuple):
    """One policy's list for one of `NAME_LISTS`."""

    names: tuple[str, ...]
    cause: Cause


@dataclass(frozen=True, eq=False)
class Condition:
    """What a `when` entry asks of a pod's accelerators."""

    least: int
    most: int | None
    models: tuple[Model, ...] | None
    cause: Cause

    def takes(self, count: int) -> bool:
        return self.least <= count and (self.most is None or count <= self.most)


@dataclass
class Section:
    """What a policy says for one role or group."""

    defaults: Layer = field(default_factory=dict)
    overrides: Layer = field(default_factory=dict)
    tolerations: list[tuple[Object, Cause]] = field(default_factory=list)
    pull_secrets: list[tuple[Object, Cause]] = field(default_factory=list)
    caps: list[Cap] = field(default_factory=list)
    models: AllowedModels | None = None
    names: dict[str, AllowedNames] = field(default_factory=dict)
    when: list[tuple[Condition, "Section"]] = field(default_factory=list)

    @property
    def bound_keys(self) -> set[str]:
        """The keys of its bounds, by which an exception replaces them."""
        return {*self.names, *(f"max.{cap.resource}" for cap in self.caps), *(["accelerators"] if self.models else ())}

    def without_bounds(self, keys: Collection[str]) -> "Section":
        caps = [cap for cap in self.caps if f"max.{cap.resource}" not in keys]
        names = {key: bound for key, bound in self.names.items() if key not in keys}
        return replace(self, caps=caps, models=None if "accelerators" in keys else self.models, names=names)


@dataclass(slots=True)
class Subject:
    """What a policy's `match` sees of the workload that a pod set is a part of."""

    family: str
    # Each is empty if no policy asks for it, or the object does not show it.
    kind: str = ""
    name: str = ""


@dataclass(slots=True)
class Intent:
    """Which policies a pod's annotations ask for."""

    opted_in: bool
    opted_out: bool
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Policy:
    """One RayPolicy or, named NAMESPACE/NAME, one RayTeamPolicy."""

    name: str
    place: Place
    apply: str
    audit: bool
    priority: int
    namespaces: Patterns | None
    excluded: Patterns
    selector: selectors.Term
    target_namespace: str | None
    allowed_targets: Patterns
    roles: dict[str, Section]
    # Least specific first.
    groups: tuple[tuple[Patterns, Section], ...]
    namespace_selector: selectors.Term = ()
    needs_labels: bool = False
    allows_teams: bool = False
    # The namespace of a team policy.
    team: str | None = None
    # The name without a team's namespace, by which an annotation asks for the policy.
    own_name: str = ""
    is_bundled: bool = False
    # As written in `match.kinds`. Empty for all of Ray's.
    kinds: frozenset[str] = frozenset()
    # An exception with no `match.kinds` is given those of the policies that it relaxes.
    has_own_kinds: bool = True
    # For a team policy, how much memory the policy takes, in the unit of `team_limits.weight_of`.
    weight: int = 0
    # Each resource and amount that `treatAsUnset` lists.
    unset_sizes: frozenset[tuple[str, int]] = frozenset()
    # Whether the workloads of its namespaces and kinds are refused while no replica answers.
    governs: bool = False
    names: Patterns | None = None
    # An exception names the policies whose bounds its own replace.
    relaxes: tuple[str, ...] = ()
    expires: datetime | None = None

    @cached_property
    def without_bounds(self) -> "Policy":
        roles = {role: section.without_bounds(section.bound_keys) for role, section in self.roles.items()}
        groups = tuple((names, section.without_bounds(section.bound_keys)) for names, section in self.groups)
        return replace(self, roles=roles, groups=groups)

    @property
    def has_totals(self) -> bool:
        return WORKLOAD in self.roles and bool(self.roles[WORKLOAD].caps)

    @cached_property
    def limits_growth(self) -> bool:
        """Whether the policy can refuse a workload more pods like those that it has."""
        return self.has_totals or any(section.models for section in self.all_sections)

    @property
    def requires_labels(self) -> bool:
        return WORKLOAD in self.roles and REQUIRED_LABELS in self.roles[WORKLOAD].names

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= datetime.now(UTC)

    @property
    def expiry(self) -> str:
        return f"{self.expires:%Y-%m-%dT%H:%M:%SZ}" if self.expires else ""

    def can_relax(self, other: "Policy") -> bool:
        """Of two exceptions only the stronger relaxes the other, or two that name each other would leave no bound."""
        return other.name in self.relaxes and (not other.relaxes or other.strength < self.strength)

    @cached_property
    def without_settings(self) -> "Policy":
        return replace(self, roles={}, groups=())

    @cached_property
    def whole_families(self) -> frozenset[str]:
        return BUNDLED.named_whole(self.kinds)

    def is_for(self, family: str, kind: str) -> bool:
        """Whether the policy is for a kind of a family. The kind is empty where an object does not show its kind."""
        return family in self.whole_families or kind in self.kinds

    def why_not_for(self, subject: Subject) -> str | None:
        if not self.is_for(subject.family, subject.kind):
            if self.kinds:
                return f"it is for the kinds {listed(sorted(self.kinds))}"
            return f"its match.kinds lacks {subject.kind}"
        if self.names and subject.name not in self.names:
            return f"it is for the workloads named {listed(self.names.written)}"
        return None

    @cached_property
    def shapes_submitter(self) -> bool:
        """Whether the policy has more for a submitter than to remove or bound accelerators, which KubeRay's has not."""
        own = self.roles.get(SUBMITTER, Section())
        settings = (own.defaults.keys() | own.overrides.keys()) - {CHOICE, COUNT}
        caps = [cap for cap in own.caps if cap.resource != "accelerators"]
        return bool(settings or caps or own.tolerations or own.pull_secrets or ACCOUNTS in own.names)

    @property
    def strength(self) -> tuple[int, int, str]:
        """The sort key for precedence: the bundled policy, then the platform's and presets, then a team's defaults."""
        return -1 if self.is_bundled else int(bool(self.team) and self.apply != "byName"), self.priority, self.own_name

    @property
    def all_sections(self) -> list[Section]:
        """Every section of the policy, the `when` entries included."""
        sections = [*self.roles.values(), *(section for _, section in self.groups)]
        return sections + [entry for section in sections for _, entry in section.when]

    def covers(self, namespace: str) -> bool:
        """Whether the policy is for a namespace, judging by the name alone."""
        return (self.namespaces is None or namespace in self.namespaces) and namespace not in self.excluded

    def is_wanted(self, intent: Intent) -> bool:
        if self.apply == "optIn":
            return intent.opted_in
        return self.apply == "always" or self.own_name in intent.names

    def selects(self, labels: Mapping[str, str]) -> bool:
        return not self.selector or not selectors.unmet(self.selector, labels)

    def why_not(self, namespace: str, labels: Mapping[str, str], intent: Intent) -> str | None:
        """Word why the policy does not match a pod, judging by all but the namespace's labels."""
        if self.has_expired:
            return f"it expired at {self.expiry}"
        if namespace in self.excluded:
            return f"namespace {namespace} is in excludeNamespaces"
        if self.namespaces is not None and namespace not in self.namespaces:
            return f"namespace {namespace} is not among its namespaces ({listed(self.namespaces.written)})"
        if not self.selects(labels):
            return f"its podSelector needs the label {selectors.describe(selectors.unmet(self.selector, labels))}"
        if self.is_wanted(intent):
            return None
        if self.apply == "byName":
            return f"it is byName, and {PREFIX}policy does not name it"
        return "it is optIn, and " + (
            f"{PREFIX}enabled is false" if intent.opted_out else f"no {PREFIX} annotation opts in"
        )

    def sections(self, role: str, group: str) -> list[Section]:
        """List the sections that reach a pod, widest first."""
        found = [self.roles[name] for name in ((role,) if role in OUTSIDE_ALL else ("all", role)) if name in self.roles]
        return found if role != WORKER else found + [section for pattern, section in self.groups if group in pattern]


def without_idle_exceptions(policies: list[Policy]) -> list[Policy]:
    """Drop each exception that relaxes none of the other policies, as its bounds would only add to theirs."""
    names = {policy.name for policy in policies}
    kept = [policy for policy in policies if not (policy.relaxes and names.isdisjoint(policy.relaxes))]
    return kept if len(kept) == len(policies) else without_idle_exceptions(kept)


def without_unallowed_teams(policies: list[Policy]) -> list[Policy]:
    """Drop the team policies from a list, unless a policy in the list has `allowTeamPolicies`."""
    platforms = [policy for policy in policies if not policy.team]
    if len(platforms) < len(policies) and any(policy.allows_teams for policy in policies):
        return policies
    return platforms
