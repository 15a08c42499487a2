"""Warnings about policies that load but cannot work as meant, or that have expired."""

from collections.abc import Collection, Iterator

from webhook.files.source import Problem
from webhook.kinds import BUNDLED
from webhook.kinds.pod_sets import HEAD, WORKER
from webhook.kube import quantity
from webhook.policy import candidates
from webhook.policy.namespaces import Namespace
from webhook.policy.plan import Plan, plan_for
from webhook.policy.policy_set import PolicySet
from webhook.policy.rules import OUTSIDE_ALL, Policy, Section
from webhook.policy.settings import CHOICE, COUNT, RESOURCES, Setting, ratio_key
from webhook.text import did_you_mean, listed, shown

_ANY = "any"


def warnings(policies: PolicySet) -> list[Problem]:
    """List the warnings from loading, and each setting or bound that cannot work beside the other policies."""
    found = [*policies.warnings, *_catalog_warnings(policies)]
    for policy in policies.by_name.values():
        found += exception_warnings(policy, policies)
    for policy in policies.policies:
        for cause, message in dict.fromkeys(_policy_warnings(policy, policies)):
            found.append(_placed(cause, message, policy, policies))
    return found


def exception_warnings(policy: Policy, policies: PolicySet, other_names: Collection[str] = ()) -> Iterator[Problem]:
    """Warn of `relaxes` and `expires`. `other_names` are those of policies that exist, but are not among `policies`."""
    title = f"{'team ' if policy.team else ''}policy {policy.name}"
    if policy.has_expired:
        message = f"it expired at {policy.expiry}, and matches nothing. Remove it, or give a later time."
        yield _placed(f"{title} (expires)", message, policy, policies)
        return
    for message in _idle_relaxations(policy, policies, other_names):
        yield _placed(f"{title} (relaxes)", message, policy, policies)


def _placed(cause: str, message: str, policy: Policy, policies: PolicySet) -> Problem:
    place = policies.places.get(cause, policy.place)
    return Problem(place.file, place.line, f"{cause}: {message}")


def _idle_relaxations(policy: Policy, policies: PolicySet, other_names: Collection[str]) -> Iterator[str]:
    for name in policy.relaxes:
        if name in other_names:
            continue
        if (relaxed := policies.by_name.get(name)) is None:
            hint = did_you_mean(name, [*policies.by_name, *other_names])
            yield f"there is no policy {shown(name)}, so none of its bounds is lifted.{hint}"
        elif not policy.can_relax(relaxed):
            yield f"{name} is an exception too, and the stronger one. Give this one a higher priority."
        elif _kinds_of(policy).isdisjoint(_kinds_of(relaxed)):
            yield f"it lifts nothing, as it is for none of the kinds that {name} is for."
        elif _bounds_of(policy).isdisjoint(_bounds_of(relaxed)):
            yield f"it lifts nothing, as it has none of the keys that {name} has under `allow` for a role."


def _kinds_of(policy: Policy) -> frozenset[str]:
    return policy.kinds or frozenset(BUNDLED.default.match_kinds)


def _bounds_of(policy: Policy) -> set[tuple[str, str]]:
    """Return each role with the key of each bound that can reach it."""
    sections = [(role, section) for role in (HEAD, WORKER, *OUTSIDE_ALL) for section in policy.sections(role, "")]
    sections += ((WORKER, section) for _, section in policy.groups)
    return {(role, key) for role, section in sections for key in section.bound_keys}


def _catalog_warnings(policies: PolicySet) -> Iterator[Problem]:
    catalog = policies.catalog
    if catalog.document and catalog.lists_available:
        for model in catalog.available:
            if not model.labels:
                yield catalog.document.problem(("spec", "available"), candidates.missing_label(catalog, model))
    if catalog.document and not policies.policies:
        yield catalog.document.problem((), "there is no RayPolicy beside this catalog, so annotations have no effect.")


def _policy_warnings(policy: Policy, policies: PolicySet) -> Iterator[tuple[str, str]]:
    written = policy.namespaces.written if policy.namespaces else ("*",)
    namespaces = list(filter(policy.covers, map(_sample, written)))
    if not written or (not namespaces and policy.namespaces and not policy.namespaces.has_globs):
        yield f"policy {policy.name}", "it matches no namespace. Remove `namespaces` to match all."
    # For each sample namespace, the policies that hold wherever this one does.
    companions = [
        _with_companions(policy, policies, Namespace.of(namespace, _sample_labels(policy))) for namespace in namespaces
    ]
    for section, pods in _sites(policy):
        plans = [plan_for(together, role, group, policies.catalog) for together in companions for role, group in pods]
        # A `when` entry is judged on the smallest pod that meets it.
        plans += [plan.given(max(test.least, 1), frozenset([test])) for plan in plans for test, _ in section.when]
        parts = (section, *(entry for _, entry in section.when))
        own = [setting for part in parts for layer in (part.defaults, part.overrides) for setting in layer.values()]
        for plan in plans:
            for key, setting in plan.settings.items():
                if any(setting.cause == mine.cause for mine in own):
                    yield from ((setting.cause, message) for message in _setting_warnings(key, setting, plan))
        if plans:
            yield from _overruled(section, plans)
        for cap in section.caps:
            if (model := policies.catalog.models.get(cap.resource)) and not model.labels:
                yield cap.cause, candidates.missing_label(policies.catalog, model)
        if section.models:
            for model in section.models.models:
                if not model.labels:
                    yield section.models.cause, candidates.missing_label(policies.catalog, model)


def _with_companions(policy: Policy, policies: PolicySet, namespace: Namespace) -> tuple[Policy, ...]:
    others = (
        other for other in policies.covering_in(namespace) if other is not policy and _always_holds(other, policy)
    )
    return tuple(sorted((policy, *others), key=lambda member: member.strength))


def _sample_labels(policy: Policy) -> dict[str, str]:
    return {needed.key: (*needed.values, _ANY)[0] for needed in policy.namespace_selector if needed.needs_label}


def _sample(pattern: str) -> str:
    return pattern.replace("*", _ANY).replace("?", "x")


def _always_holds(other: Policy, policy: Policy) -> bool:
    is_as_wide = other.apply == "always" or (other.apply == "optIn" and policy.apply != "always")
    is_as_wide &= _kinds_of(policy) <= _kinds_of(other)
    is_as_wide &= set(other.namespace_selector) <= set(policy.namespace_selector)
    is_as_wide &= not other.names or bool(policy.names and set(policy.names.written) <= set(other.names.written))
    return is_as_wide and set(other.selector) <= set(policy.selector) and (policy.audit or not other.audit)


def _sites(policy: Policy) -> list[tuple[Section, list[tuple[str, str]]]]:
    """List a policy's sections, each with the role and the group of a sample of every kind of pod that it reaches."""
    groups = [(section, [(WORKER, _sample(pattern.written[0]))]) for pattern, section in policy.groups]
    workers = [(WORKER, _ANY), *(pod for _, pods in groups for pod in pods)]
    several = {WORKER: workers, "all": [(HEAD, ""), *workers]}
    return [(section, several.get(role, [(role, "")])) for role, section in policy.roles.items()] + groups


def _setting_warnings(key: str, setting: Setting, plan: Plan) -> Iterator[str]:
    if key == CHOICE and setting.value.asks_for_device:
        try:
            yield from candidates.candidates_for(plan.catalog, setting.value, plan.allowed_models, None).passed_over
        except candidates.NoCandidateError as error:
            yield f"every pod that gets it is refused: {error}"
    amount = _largest(key, plan)
    resource = {COUNT: "accelerators", CHOICE: "gpuShare"}.get(key, key)
    for cap in plan.caps:
        if cap.resource == resource and amount > cap.most:
            size, most = (quantity.spell(resource, value) for value in (amount, cap.most))
            yield f"{size} is outside the bounds: {cap.cause} allows {most}, so every pod that gets it is refused."


def _largest(key: str, plan: Plan) -> int:
    """Return the most that a setting asks for, a derived limit included."""
    value = plan.settings[key].value
    if key == COUNT:
        return int(value * quantity.UNIT)
    if key == CHOICE:
        return int(value.share.size * quantity.UNIT if value.share else 0)
    if key == "shm":
        return int(value.size or 0)
    if key not in RESOURCES.values():
        return 0
    ratio = plan.settings.get(ratio_key(key))
    return int(value.limit or quantity.scaled(key, value.request, (ratio and ratio.value) or 1))


def _overruled(section: Section, plans: list[Plan]) -> Iterator[tuple[str, str]]:
    """Yield a warning for each bound that a tighter bound overrules wherever the looser one holds."""
    advice = "Every matching bound holds, whatever the priority: to lift that one here, name its policy in `relaxes`."
    for cap in section.caps:
        tighter = [
            [other for other in plan.caps if other.resource == cap.resource and other.most < cap.most] for plan in plans
        ]
        if all(tighter):
            most = quantity.spell(cap.resource, tighter[0][0].most)
            yield cap.cause, f"this looser cap is overruled by {tighter[0][0].cause}, which allows {most}. {advice}"
    if section.models:
        reachable = {
            model
            for plan in plans
            for model in section.models.models
            if all(model in bound.models for bound in plan.allowed_models)
        }
        if lost := [model for model in section.models.models if model not in reachable]:
            other = next(bound.cause for bound in plans[0].allowed_models if lost[0] not in bound.models)
            yield section.models.cause, f"{listed(model.name for model in lost)}: overruled by {other}. {advice}"
