"""Turns a RayPolicy or a RayTeamPolicy into the form that requests are answered from."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import orjson
from pydantic.alias_generators import to_camel

from webhook.files.source import InputError, Place, Problem
from webhook.kinds import BUNDLED, Declarations, is_operators_env, owner_of_key
from webhook.kinds.pod_sets import HEAD
from webhook.kube import quantity
from webhook.kube.fields import MOUNTS, NODE_SELECTOR, PREFERRED, REQUIRED, SPREAD
from webhook.kube.normal_form import fingerprint
from webhook.kube.objects import Json, Path, dig, dotted, map_at
from webhook.kube.pods import env_references
from webhook.kube.selectors import Requirement, Term, term_of_labels
from webhook.notes import Cause
from webhook.policy import placeholders, rules, schema, settings, team_limits
from webhook.policy.annotations import size_warning
from webhook.policy.catalog import Catalog
from webhook.policy.documents import Document
from webhook.policy.idle import idle_parts
from webhook.policy.models import Model
from webhook.policy.platforms import accelerator_labels
from webhook.policy.rules import Cap, Condition, Patterns, Policy, Section
from webhook.policy.schema.base import as_json
from webhook.policy.schema.documents import WorkloadAllow
from webhook.policy.schema.settings import CPUS_PARAMETER
from webhook.policy.settings import NO_CPUS, RESOURCES, ForContainers, Layer, Member, Setting
from webhook.policy.values import plain_path
from webhook.rank import Rank
from webhook.record.format import PREFIX
from webhook.text import did_you_mean, listed, shown

_AnySection = schema.Section | schema.SubmitterSection | schema.WorkloadSection | schema.When
_ROLES = ("all", "head", "worker", "submitter", "workload")
_SIZES = ("memory", "ephemeralStorage", "shm")
_HOLD_SIZES = ("defaults", "overrides", "max", "perAccelerator")
_BY_RESOURCE = {"limitRatio": settings.ratio_key, "perAccelerator": settings.per_accelerator_key}
# Every worker of every replica compiles each team's policies, so no team may make that slow.
_LARGEST_TEAM_POLICY = 64 * 1024


class Compiled(NamedTuple):
    """A compiled policy, the place of each of its causes, and its warnings."""

    policy: Policy
    places: dict[str, Place]
    warnings: list[Problem]
    # The problems that only the catalog or the declared kinds cause. The policy is usable without those parts.
    missing: list[Problem]


def compile_policy(document: Document, catalog: Catalog, kinds: Declarations, *, may_lack: bool = False) -> Compiled:
    """Compile a policy, or raise an InputError. With `may_lack`, an unknown model or kind is no error."""
    compiler = _Compiler(document, catalog)
    policy = compiler.compile(kinds)
    if compiler.problems or (compiler.missing and not may_lack):
        raise InputError(compiler.missing + compiler.problems)
    return Compiled(policy, compiler.places, compiler.warnings, compiler.missing)


class _Compiler:
    """Compiles one policy, and gathers the problems and the place of each cause. Paths start at the spec."""

    def __init__(self, document: Document, catalog: Catalog) -> None:
        self._document, self._catalog = document, catalog
        self._typed = map_at(document.data, "spec")
        self.places: dict[str, Place] = {}
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.missing: list[Problem] = []
        self._team: str | None = None
        if document.kind == schema.TEAM_KIND:
            self._team, document = self._restate_team_policy()
        source = document.validate(schema.RayPolicy)
        self._spec, self._metadata = source.spec, source.metadata
        self._name = f"{self._team}/{source.metadata.name}" if self._team else source.metadata.name

    def _restate_team_policy(self) -> tuple[str, Document]:
        """Validate a team policy by its own type. Return its namespace, and a RayPolicy for that one namespace."""
        document = self._document
        if len(orjson.dumps(document.data)) > _LARGEST_TEAM_POLICY:
            cause = f"is larger than {_LARGEST_TEAM_POLICY // 1024} KiB. Set less in it."
            raise InputError([document.problem((), cause)])
        metadata = document.validate(schema.RayTeamPolicy).metadata
        if not metadata.namespace:
            cause = "it names no namespace, so it is taken to be in default. Add metadata.namespace."
            self.warnings.append(document.problem(("metadata",), cause))
        namespace = metadata.namespace or "default"
        spec = self._typed | {"match": map_at(self._typed, "match") | {"namespaces": [namespace]}}
        restated = {"kind": schema.POLICY_KIND, "metadata": {"name": metadata.name}, "spec": spec}
        return namespace, replace(document, data=document.data | restated)

    def compile(self, kinds: Declarations) -> Policy:
        """Return the policy, which is usable only if `problems` is empty afterwards."""
        spec, match, bundled = self._spec, self._spec.match, self._metadata.labels.get(PREFIX + "bundled")
        groups = [(Patterns([name]), self._section(("groups", name), one)) for name, one in spec.groups.items() if one]
        sections = {role: self._section((role,), source) for role in _ROLES if (source := getattr(spec, role))}
        if "all" in sections:
            _extend_bounds_to_submitter(sections)
        can_govern = spec.apply == "always" and spec.mode == "enforce"
        failure_policy = self._typed.get("failurePolicy")
        if failure_policy == "Fail" and not can_govern:
            cause = "it has no effect, as it counts only in an enforcing policy with `apply: always`."
            self._warn(("failurePolicy",), cause)
        if failure_policy == "Ignore" and spec.apply != "always":
            cause = "it has no effect, as a workload with an annotation is refused in any outage. Remove it."
            self._warn(("failurePolicy",), cause)
        if self._knows_kinds(kinds) and not bundled:
            for path, cause in idle_parts(self._typed, match.kinds or kinds.default.match_kinds, kinds):
                self._warn(path, cause)
        if self._name in spec.relaxes:
            self._refuse(("relaxes",), "a policy cannot relax itself. Name the policy whose bounds are too tight.")
        for key in self._typed.keys() & {"relaxes", "expires"}:
            self._cause((key,))  # Notes its place, for the warnings about it.
        # An exception only loosens, so unless it says otherwise it leaves an outage as it was.
        is_exempt = bool(spec.relaxes) and failure_policy is None
        unset = ((RESOURCES[to_camel(name)], amount) for name, amount in spec.treat_as_unset if amount)
        return Policy(
            name=self._name,
            place=self._document.place(("metadata", "name")),
            apply=spec.apply,
            audit=spec.mode == "audit",
            governs=can_govern and spec.failure_policy == "Fail" and not is_exempt,
            names=Patterns(match.names) if match.names else None,
            relaxes=tuple(spec.relaxes),
            expires=spec.expires,
            priority=spec.priority,
            namespaces=None if match.namespaces is None else Patterns(match.namespaces),
            excluded=Patterns(match.exclude_namespaces),
            selector=_term(match.pod_selector),
            namespace_selector=_term(match.namespace_selector),
            needs_labels=any(placeholders.uses_of_labels(self._document.data)),
            allows_teams=spec.allow_team_policies,
            team=self._team,
            own_name=self._metadata.name,
            is_bundled=self._name == "default" and bundled == "true",
            weight=team_limits.weight_of(self._document.data) if self._team else 0,
            target_namespace=spec.target_namespace,
            allowed_targets=Patterns(spec.allow_target_namespaces),
            roles=sections,
            kinds=frozenset(match.kinds or ()),
            has_own_kinds=bool(match.kinds),
            unset_sizes=frozenset(unset),
            groups=tuple(sorted(groups, key=lambda group: (not group[0].has_globs, len(group[0].written[0])))),
        )

    def _knows_kinds(self, kinds: Declarations) -> bool:
        names, known = self._spec.match.kinds or [], kinds.match_kinds
        for index, name in enumerate(names):
            if name not in known:
                hint = did_you_mean(name, known) or " Declare a kind of your own with a WorkloadKind."
                self._lack(("match", "kinds", index), f"{shown(name)} is not one of {listed(known)}.{hint}")
        return set(names) <= set(known)

    def _section(self, path: Path, source: _AnySection) -> Section:
        section = Section()
        weak = Rank.PRESET if self._spec.apply == "byName" else Rank.DEFAULT
        if source.defaults:
            section.defaults = self._layer((*path, "defaults"), source.defaults, weak, section)
        if source.overrides:
            section.overrides = self._layer((*path, "overrides"), source.overrides, Rank.OVERRIDE, section)
        if not isinstance(source, schema.When) and source.allow:
            self._bounds((*path, "allow"), source.allow, section)
        if isinstance(source, schema.Section):
            section.when = [self._when((*path, "when", index), entry) for index, entry in enumerate(source.when)]
        return section

    def _when(self, path: Path, source: schema.When) -> tuple[Condition, Section]:
        condition = source.accelerators
        models = condition.models and self._models((*path, "accelerators", "models"), tuple(condition.models))
        section = self._section(path, source)
        for name, layer in (("defaults", section.defaults), ("overrides", section.overrides)):
            for label in sorted(accelerator_labels()):
                if NODE_SELECTOR(label) in layer:
                    cause = "`when` is tested after the accelerator is chosen, so it cannot select one."
                    self._refuse((*path, name, "nodeSelector", label), f"{cause} Move it out of `when`.")
        return Condition(condition.min or 0, condition.max, models or None, self._cause(path)), section

    def _layer(self, path: Path, source: schema.Strict, rank: Rank, section: Section) -> Layer:
        layer: Layer = {}
        for key, value, steps in entries_of(source):
            typed = dig(self._typed, (*path, *steps))
            if "env" in steps[:3] or isinstance(typed, dict):
                typed = "its value"  # This text goes into warnings and the log.
            if key == "accelerator":
                value = self._models((*path, key), value.models, self._catalog.find_exactly), value.number
            text = f"[{', '.join(typed)}]" if isinstance(typed, list) else typed
            if steps == ("rayStartParams", CPUS_PARAMETER):
                key = NO_CPUS
                if value != "0" or path[0] != HEAD:
                    fix = 'Set cpu instead. Only under head can it be "0", to keep tasks off the head.'
                    self._refuse((*path, *steps), f"raypolicy or KubeRay works {CPUS_PARAMETER} out. {fix}")
            layer[key] = Setting(value, rank, self._cause(path, *steps), text, is_platforms=not self._team)
            self._check_size((*path, *steps))
        if isinstance(source, schema.PodSettings):
            tolerating, pulling = self._cause(path, "tolerations"), self._cause(path, "imagePullSecrets")
            section.tolerations += ((toleration.to_json(), tolerating) for toleration in source.tolerations)
            section.pull_secrets += ((secret, pulling) for secret in source.image_pull_secrets)
            self._check_entries(path, source)
        try:
            return settings.combine_accelerator(layer)
        except ValueError as error:
            self._refuse((*path, "gpuShare" if getattr(source, "gpu_share", None) else "accelerator"), str(error))
            return layer

    def _check_entries(self, path: Path, source: schema.PodSettings) -> None:
        for key in ("capabilities", "podSecurityContext"):
            if self._team and key in map_at(self._typed, *path):
                self._refuse((*path, key), "a team policy may not set this. Ask your platform team for a RayPolicy.")
        for resource in filter(self._catalog.is_accelerator, source.devices):
            self._lack((*path, "devices", resource), "that is an accelerator. Use the setting accelerator.")
        self._check_reserved(path, source)
        for name, entry in source.env.items():
            for field in filter(None, (family.reserved.derived_env.get(name) for family in BUNDLED.families.values())):
                cause = f"this hides the value that the operator derives from a cluster's {field}. Set that instead."
                self._warn((*path, "env", name), cause)
            for used in filter(is_operators_env, env_references(as_json(entry))):
                maker = BUNDLED.default.operator.short_title
                cause = f"{maker} adds {used} after this, so Kubernetes will not fill it in. Use a fieldRef instead."
                self._warn((*path, "env", name), cause)

    def _check_reserved(self, path: Path, source: schema.PodSettings) -> None:
        """Refuse each env name, label and annotation that belongs to a family which the policy names."""
        for family in (BUNDLED.families[name] for name in sorted(BUNDLED.named_whole(self._spec.match.kinds or ()))):
            owners = {("env", name): family.reserved.env.get(name) for name in source.env}
            for part, keys in (("labels", source.labels), ("annotations", source.annotations)):
                owners |= {(part, key): owner_of_key(key, family.reserved.keys) for key in keys}
            for steps in filter(owners.get, owners):
                self._refuse((*path, *steps), f"{owners[steps]} sets this, and depends on its value. Remove it.")

    def _bounds(
        self, path: Path, source: schema.Allow | schema.SubmitterAllow | WorkloadAllow, section: Section
    ) -> None:
        written = source.to_json()
        for name, most in written["max"].pop("models", {}).items():
            where = (*path, "max", "models", name)
            (model,) = self._models(where, (name,))
            section.caps.append(Cap(model.name, most * quantity.UNIT, self._cause(where)))
        for key, most in written["max"].items():
            amount = most * quantity.UNIT if key in ("accelerators", "pods", rules.DEADLINE) else most
            section.caps.append(Cap(RESOURCES.get(key, key), amount, self._cause((*path, "max", key))))
            self._check_size((*path, "max", key))
        for key in rules.NAME_LISTS:
            if key in written:
                section.names[key] = rules.AllowedNames(tuple(written[key]), self._cause((*path, key)))
        if "accelerators" in written:
            where = (*path, "accelerators")
            section.models = rules.AllowedModels(
                self._models(where, tuple(written["accelerators"])), self._cause(where)
            )

    def _refuse(self, path: Path, cause: str) -> None:
        self.problems.append(self._document.problem(("spec", *path), cause))

    def _warn(self, path: Path, cause: str) -> None:
        self.warnings.append(self._document.problem(("spec", *path), cause))

    def _lack(self, path: Path, cause: str) -> None:
        self.missing.append(self._document.problem(("spec", *path), cause))

    def _models(
        self, path: Path, names: tuple[str, ...], find: Callable[[str], Model] | None = None
    ) -> tuple[Model, ...]:
        """Find the named models. One that the catalog lacks stays as a mark, so that a bound does not get wider."""
        found = []
        for name in names:
            try:
                found.append((find or self._catalog.find)(name))
            except ValueError as error:
                self._lack(path, str(error))
                found.append(Model(name, is_missing=True))
        return tuple(dict.fromkeys(found))

    def _check_size(self, path: Path) -> None:
        typed = dig(self._typed, path)
        is_size = path[-1] in _SIZES and (path[-2] in _HOLD_SIZES or path[-3:-2] == ("containers",))
        if is_size and (warning := size_warning(typed if isinstance(typed, list) else [typed])):
            self._warn(path, warning)

    def _cause(self, above: Path, *setting: str | int) -> Cause:
        """Name a place in the policy. `setting` is the part of the path that is under `defaults` or `overrides`."""
        path = (*above, *setting)
        text = f"{'team ' if self._team else ''}policy {self._name} ({dotted(path)})"
        cause = Cause(text, policy_key=dotted(path), setting=dotted(setting))
        self.places[cause] = self._document.place(("spec", *path))
        return cause


def _extend_bounds_to_submitter(sections: dict[str, Section]) -> None:
    """Hold a submitter to the accelerators and priorities of `all`, as a client may copy a task's to the submitter."""
    wide, own = sections["all"], sections.get(rules.SUBMITTER, Section())
    caps, own_caps = ([cap for cap in section.caps if cap.resource == "accelerators"] for section in (wide, own))
    if (caps or wide.models) and not (own_caps or own.models):
        sections[rules.SUBMITTER] = own = replace(own, caps=own.caps + caps, models=wide.models)
    if rules.PRIORITY_CLASSES in wide.names:
        sections[rules.SUBMITTER] = replace(
            own, names={rules.PRIORITY_CLASSES: wide.names[rules.PRIORITY_CLASSES]} | own.names
        )


def _term(selector: schema.PodSelector) -> Term:
    expressions = (
        Requirement(expression.key, expression.operator, tuple(expression.values))
        for expression in selector.match_expressions
    )
    return (*term_of_labels(selector.match_labels), *expressions)


# A setting's key in a layer, its value, and its place in the source.
Entry = tuple[str, Json, Path]


def entries_of(source: schema.Strict) -> Iterator[Entry]:
    """Yield each setting that a source gives. Tolerations and pull secrets are not among the settings."""
    for name, value in source:
        if value is not None:
            yield from _entries(to_camel(name), value, type(source).model_fields[name].metadata)


def _entries(key: str, value: Json, markers: list[object]) -> Iterator[Entry]:
    kind = next((marker.kind for marker in markers if isinstance(marker, schema.Sets)), None)
    field = next((marker.field for marker in markers if isinstance(marker, schema.Adds)), None)
    if field:
        members = enumerate(as_json(value))
        yield from ((Member(field, fingerprint(member)), member, (key, index)) for index, member in members)
    elif kind and kind.has_keys:
        items = as_json(value).items()
        yield from ((kind(plain_path(name) if kind is MOUNTS else name), item, (key, name)) for name, item in items)
    elif key in _BY_RESOURCE:
        given = ((to_camel(resource), getattr(value, resource)) for resource in sorted(value.model_fields_set))
        yield from ((_BY_RESOURCE[key](RESOURCES[name]), amount, (key, name)) for name, amount in given)
    elif key == "preferredNodeLabels":
        yield from ((Member(PREFERRED, label), {label: text}, (key, label)) for label, text in value.items())
    elif key == "avoidNodeLabels":
        yield from ((Member(REQUIRED, label), {label: texts}, (key, label)) for label, texts in value.items())
    elif key == "topologySpreadConstraints":
        for index, constraint in enumerate(value):
            item = constraint.model_dump(by_alias=True, exclude_defaults=True)
            yield SPREAD(item.pop("topologyKey")), item, (key, index)
    elif key == "containers":
        inner = ((pattern, entry) for pattern, own in value.items() for entry in entries_of(own))
        yield from ((ForContainers(pattern, name), item, (key, pattern, *at)) for pattern, (name, item, at) in inner)
    elif not isinstance(value, list):
        yield kind() if kind else RESOURCES.get(key, key), value, (key,)
