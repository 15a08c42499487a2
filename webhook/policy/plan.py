"""Works out what the policies and annotations want for one pod, with precedence settled among those sources.

Each mutation then has only to weigh a setting against the pod's own value: see `Rank`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from webhook.kube import quantity
from webhook.kube.fields import NODE_SELECTOR, REQUIRED, Field, FieldKind
from webhook.kube.objects import Json, Object
from webhook.kube.store import NO_STORE, Store
from webhook.notes import Cause, Note
from webhook.policy import placeholders
from webhook.policy.catalog import Catalog
from webhook.policy.models import Model
from webhook.policy.namespaces import Namespace
from webhook.policy.rules import AllowedModels, AllowedNames, Cap, Condition, Patterns, Policy, Section
from webhook.policy.settings import RESOURCES, ForContainers, Layer, Member, Setting, merge_scopes, per_accelerator_key
from webhook.policy.values import Sizing
from webhook.rank import Rank
from webhook.text import listed

_MOST_CACHED_VALUES = 100
_PER_ACCELERATOR = {per_accelerator_key(resource): resource for resource in RESOURCES.values()}


class Source(NamedTuple):
    """What a plan is made from, kept so that the plan can be made again once the accelerator is known."""

    # The policies that match, weakest first.
    policies: tuple[Policy, ...]
    role: str
    group: str


class Leeway(NamedTuple):
    """What a stored template has against today's bounds, and what an edit of it may keep."""

    models: tuple[Model, ...]
    account: str


class Plan(NamedTuple):
    """The settings and bounds for one pod."""

    # The first four are those that `for_pod` replaces.
    settings: Layer
    # About settings that lost to another that their author may not know of, and about placeholders with no value.
    warnings: tuple[Note, ...]
    # What `for_pod` was given.
    of_pod: tuple[Layer, Namespace] | None
    store: Store
    catalog: Catalog
    source: Source
    # The settings that are values of fields, by the kind of the field.
    fields_by_kind: dict[FieldKind, list[Field]]
    # The settings that add a member to a list, and those for other containers than the main one.
    members: tuple[Member, ...]
    for_others: tuple[ForContainers, ...]
    tolerations: tuple[tuple[Object, Cause], ...]
    pull_secrets: tuple[tuple[Object, Cause], ...]
    # Each resource and amount that counts as filled in by a client, and not as the author's choice.
    unset_sizes: frozenset[tuple[str, int]]
    conditions: tuple[Condition, ...]
    depends_on_accelerators: bool
    has_placeholders: bool
    caps: tuple[Cap, ...]
    allowed_models: tuple[AllowedModels, ...]
    # By each of `NAME_LISTS` that any policy has.
    name_lists: Mapping[str, Sequence[AllowedNames]]
    # The accounts that the platform's policies choose themselves.
    chosen_accounts: frozenset[str]
    problems: tuple[Note, ...] = ()
    # The settings whose placeholder has no value, each with the problem if the setting is ever applied.
    unfilled: tuple[tuple[str, Rank, Note], ...] = ()
    leeway: Leeway | None = None

    @property
    def namespace(self) -> str:
        return self.of_pod[1].name if self.of_pod else ""

    def fields(self, kind: FieldKind) -> list[tuple[Field, Setting]]:
        fields = self.fields_by_kind.get(kind)
        return [(field, self.settings[field]) for field in fields if field in self.settings] if fields else []

    def why_not_allowed(self, key: str, name: str, setting: Setting | None) -> list[str]:
        """Word each list of names and patterns that lacks a name. What the platform's own `setting` gives passes."""
        if setting and setting.is_platforms and setting.value == name:
            return []
        lacking = (bound for bound in self.name_lists.get(key, ()) if name not in Patterns(bound.names))
        return [f"is not allowed by {bound.cause}. Choose from: {listed(bound.names)}." for bound in lacking]

    def without(self, keys: Collection[str]) -> "Plan":
        return self._replace(settings={key: setting for key, setting in self.settings.items() if key not in keys})

    def for_container(self, name: str, *, by_name_only: bool = False) -> "Plan":
        """Return the plan for another container. Of two patterns with settings of one rank, the narrower wins."""
        keys = [key for key in self.for_others if key in self.settings and fnmatchcase(name, key.pattern)]
        keys.sort(key=lambda key: (self.settings[key].rank, key.pattern == name, len(key.pattern)))
        settings = {key.key: self.settings[key] for key in keys if key.pattern == name or not by_name_only}
        members = tuple(key for key in settings if isinstance(key, Member))
        by_kind = _fields_by_kind(settings)
        return self._replace(settings=settings, fields_by_kind=by_kind, members=members, pull_secrets=())

    def for_pod(self, annotations: Layer, namespace: Namespace, store: Store = NO_STORE) -> "Plan":
        """Return the plan with one pod's annotations weighed in, and the placeholders filled from the namespace."""
        settings, warnings = self.settings.copy(), list(self.warnings)
        for key, setting in annotations.items():
            if key not in settings or setting.rank > settings[key].rank:
                settings[key] = setting
            elif setting.value != settings[key].value:
                warnings.append(setting.note(f"no effect, as it is overridden by {settings[key]}."))
        plan = Plan(settings, tuple(warnings), (annotations, namespace), store, *self[4:])  # `_replace` is slow.
        return _filled(plan, namespace) if self.has_placeholders else plan

    def given(self, count: int | Fraction, met: frozenset[Condition]) -> "Plan":
        """Return the plan for a pod that meets the conditions in `met`, and holds as much as `count` cards."""
        plan = plan_for(*self.source, self.catalog, count, met)
        plan = plan.for_pod(*self.of_pod, self.store) if self.of_pod else plan
        return plan.with_leeway(self.leeway) if self.leeway else plan

    def with_leeway(self, leeway: Leeway) -> "Plan":
        widened = (bound._replace(models=(*bound.models, *leeway.models)) for bound in self.allowed_models)
        accounts = self.chosen_accounts | {leeway.account}
        return self._replace(allowed_models=tuple(widened), chosen_accounts=accounts, leeway=leeway)


def plan_for(
    policies: tuple[Policy, ...],
    role: str,
    group: str,
    catalog: Catalog,
    count: int | Fraction = 0,
    met: frozenset[Condition] = frozenset(),
) -> Plan:
    """Merge the matching policies, weakest first, into the plan that all pods of a role and group start from."""
    # A plan is as large as its policies, and a tenant chooses both those and the number of groups.
    is_small = sum([policy.weight for policy in policies]) <= _MOST_CACHED_VALUES
    return (_cached if is_small else _merged)(policies, role, group, catalog, count, met)


def _merged(
    policies: tuple[Policy, ...],
    role: str,
    group: str,
    catalog: Catalog,
    count: int | Fraction,
    met: frozenset[Condition],
) -> Plan:
    origin = Source(policies, role, group)
    by_policy = [_with_entries(policy.sections(role, group), met) for policy in policies]
    if exceptions := [policy for policy in policies if policy.relaxes]:
        by_policy = [_relaxed(*pair, exceptions, origin) for pair in zip(policies, by_policy, strict=True)]
    sections = [section for own in by_policy for section in own]
    name_lists: dict[str, list[AllowedNames]] = {}
    for key, bound in (item for section in sections for item in section.names.items()):
        name_lists.setdefault(key, []).append(bound)
    sources = [merge_scopes(_sized(section.defaults, count) for section in own) for own in by_policy]
    sources += [merge_scopes(_sized(section.overrides, count) for section in own) for own in by_policy]
    platforms = (part for policy, own in zip(policies, by_policy, strict=True) if not policy.team for part in own)
    layers = [layer for section in platforms for layer in (section.defaults, section.overrides)]
    strongest = _strongest(sources)
    settings = _without_weaker_of_opposites(strongest, sections)
    conditions = tuple(condition for section in sections for condition, _ in section.when)
    plan = Plan(
        catalog=catalog,
        settings=settings,
        of_pod=None,
        store=NO_STORE,
        tolerations=tuple(toleration for section in sections for toleration in section.tolerations),
        caps=tuple(cap for section in sections for cap in section.caps),
        allowed_models=tuple(section.models for section in sections if section.models),
        name_lists=name_lists,
        chosen_accounts=frozenset(layer["serviceAccount"].value for layer in layers if "serviceAccount" in layer),
        pull_secrets=tuple(secret for section in sections for secret in section.pull_secrets),
        fields_by_kind=_fields_by_kind(settings),
        source=origin,
        conditions=conditions,
        depends_on_accelerators=bool(conditions) or any(key in settings for key in _PER_ACCELERATOR),
        has_placeholders=False,
        members=tuple(key for key in settings if isinstance(key, Member)),
        for_others=tuple(key for key in settings if isinstance(key, ForContainers)),
        unset_sizes=frozenset(size for policy in policies for size in policy.unset_sizes),
        warnings=tuple(_clashes_of_presets(sources, strongest)),
    )
    texts = [*settings.values(), plan.tolerations, plan.pull_secrets, name_lists, [*plan.chosen_accounts]]
    return plan._replace(has_placeholders=any(placeholders.templates_in(texts)))


_cached = lru_cache(maxsize=4096)(_merged)
# For when policies have been replaced, which the cached plans would keep in memory.
forget_plans = _cached.cache_clear


def _fields_by_kind(settings: Layer) -> dict[FieldKind, list[Field]]:
    found: dict[FieldKind, list[Field]] = {}
    for key in settings:
        if type(key) is Field:
            found.setdefault(key.kind, []).append(key)
    return found


def _relaxed(policy: Policy, sections: list[Section], exceptions: list[Policy], origin: Source) -> list[Section]:
    """Return a policy's sections without each bound for which an exception has its own."""
    replacing = (one.sections(origin.role, origin.group) for one in exceptions if one.can_relax(policy))
    keys = {key for own in replacing for section in own for key in section.bound_keys}
    return [section.without_bounds(keys) for section in sections]


def _with_entries(sections: list[Section], met: frozenset[Condition]) -> list[Section]:
    """List each section and then its `when` entries that are met, so that an entry beats its section."""
    return [part for section in sections for part in (section, *(entry for test, entry in section.when if test in met))]


def _sized(layer: Layer, count: int | Fraction) -> Layer:
    """Turn a layer's `perAccelerator` into the layer's size, which then competes as any other size does."""
    sizes = ((resource, layer.get(key)) for key, resource in _PER_ACCELERATOR.items() if count)
    scaled = ((name, per, quantity.scaled(name, per.value, count)) for name, per in sizes if per)
    return layer | {name: per._replace(value=Sizing(request, None)) for name, per, request in scaled}


def _filled(plan: Plan, namespace: Namespace) -> Plan:
    problems: list[Note] = []

    def fill(value: Json, cause: Cause | None) -> Json:
        """Return the filled value, or None for a placeholder with no value. With a `cause`, that is a problem."""
        try:
            return placeholders.filled(value, namespace)
        except placeholders.UnfillableError as error:
            problems.extend([Note(f"{cause}: {error}")] if cause else [])
            return None

    def fill_all(entries: Iterable[tuple[Object, Cause]]) -> tuple[tuple[Object, Cause], ...]:
        return tuple((done, cause) for value, cause in entries if (done := fill(value, cause)))

    def fill_names(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(None, (fill(name, None) for name in names)))

    settings, unfilled = {}, []
    for key, setting in plan.settings.items():
        try:
            settings[key] = setting._replace(value=placeholders.filled(setting.value, namespace))
        except placeholders.UnfillableError as error:
            unfilled.append((key, setting.rank, Note(f"{setting.cause}: {error}")))
    return plan._replace(
        settings=settings,
        unfilled=tuple(unfilled),
        tolerations=fill_all(plan.tolerations),
        pull_secrets=fill_all(plan.pull_secrets),
        name_lists={
            key: [bound._replace(names=fill_names(bound.names)) for bound in bounds]
            for key, bounds in plan.name_lists.items()
        },
        chosen_accounts=frozenset(fill_names(plan.chosen_accounts)),
        problems=tuple(problems),
    )


def _strongest(sources: Iterable[Layer]) -> Layer:
    settings: Layer = {}
    for source in sources:
        for key, setting in source.items():
            if key not in settings or setting.rank >= settings[key].rank:
                settings[key] = setting
    return settings


def _without_weaker_of_opposites(settings: Layer, sections: list[Section]) -> Layer:
    """Of a `nodeSelector` and an `avoidNodeLabels` of one rank for the same label, keep that of the later section."""

    def position(key: str) -> int:
        layers = ((index, (one.defaults, one.overrides)) for index, one in enumerate(sections))
        return max(index for index, own in layers if any(layer.get(key) is settings[key] for layer in own))

    weaker: set[str] = set()
    for field in (key for key in settings if type(key) is Field and key.kind is NODE_SELECTOR):
        selector, avoided = settings[field], settings.get(key := Member(REQUIRED, field.key))
        if avoided and avoided.rank is selector.rank and selector.value in avoided.value[field.key]:
            weaker.update(one for one in (key, field) if position(one) < max(position(key), position(field)))
    return {key: setting for key, setting in settings.items() if key not in weaker}


def _clashes_of_presets(sources: Iterable[Layer], settings: Layer) -> Iterator[Note]:
    """Warn of two presets that set the same thing, as the order in the annotation does not decide the winner."""
    for key, setting in ((key, setting) for source in sources for key, setting in source.items()):
        winner = settings[key]
        if setting.rank is winner.rank is Rank.PRESET and setting.value != winner.value:
            yield Note(f"two presets set the same thing: {winner} beats {setting}, by priority and then by name.")
