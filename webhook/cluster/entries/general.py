"""Makes the entries of a general kind, with their conditions. `engine/concern.py` says the same of a whole object.

Kubernetes' own kinds are sent only if they ask for raypolicy or, where a policy names the kind, if they hold a device.
What a controller makes from a workload is never sent. Each entry has one condition, which starts with its cheapest
test, as the API server converts the whole object for each.

A condition that fails counts as a call that failed. So each step of a path is guarded by a test of its type, and no
declaration and no malformed object can make one fail. A declared name or step is only ever a quoted text.
"""

from collections.abc import Collection, Iterator, Mapping
from textwrap import indent
from typing import NamedTuple

from webhook.cluster.entries import conditions
from webhook.cluster.entries.conditions import all_of, any_of, in_either, is_from, literal, negated, quoted
from webhook.cluster.entries.configurations import PODS, make_entry, outside, rule_for
from webhook.kinds import WRAPPERS, Declarations, Family, Resource
from webhook.kinds.controllers import Controllers
from webhook.kube.objects import Object
from webhook.kube.pods import DEPLOYMENTS_LABEL, SHARING_ANNOTATIONS
from webhook.kube.selectors import Requirement, Term
from webhook.policy.governed import Reach
from webhook.record.format import MARKS, PREFIX, RECORD, TEMPLATES

_ASK_FOR_NOTHING = [PREFIX + "refresh", *(mark for mark in MARKS if mark not in (RECORD, TEMPLATES))]


class _Subject(NamedTuple):
    name: str
    rule: Object
    # Whether it asks for raypolicy, whether it is one that a policy can reach unasked, and what else must hold.
    asks: str
    is_reachable: str
    rest: str = ""
    objects: Term = ()


def entries_for(family: Family, namespaces: Term, controllers: Controllers, reach: Reach) -> Iterator[Object]:
    operators = {user for users in controllers.operators.values() for user in users} | {*controllers.of_wrappers}
    is_whole = negated(_is_from_owners_controller(reach.kinds, operators, of_pod=not family.admits_workloads))
    if family.admits_workloads:
        yield from _for_workloads(family, namespaces, controllers, reach, is_whole)
        return
    others = tuple(Requirement(key, "NotIn", tuple(values)) for key, values in _role_labels(reach.kinds).items())
    asks = _asks_in("object.metadata.?annotations.orValue({})")
    subject = _Subject(f"{family.name}s", rule_for(PODS, "CREATE"), asks, _has_devices("object"), is_whole, others)
    yield from _by_namespace(subject, family, namespaces, reach)
    resize = rule_for(PODS, "UPDATE", subresource="resize")
    yield _entry(f"{family.name}-resize.open", resize, namespaces, conditions.has_record("object"), objects=others)


def _for_workloads(
    family: Family, namespaces: Term, controllers: Controllers, reach: Reach, is_whole: str
) -> Iterator[Object]:
    [(key, resource)] = family.resources.items()
    spec, name = reach.kinds.kinds[key], family.name
    kind = GeneralConditions(spec)
    asks, holds = kind.asks("workload"), kind.has_devices("workload") if family.is_built_in else ""
    edited, is_sent = kind.is_new_or_edited(), all_of(kind.has_own_pods("object", _role_labels(reach.kinds)), is_whole)
    updaters = {*controllers.kueue, *controllers.operators.get(name, ())}
    rest = all_of(edited, negated(conditions.is_update_from(updaters)) if updaters else "", is_sent)
    write = rule_for(resource, "CREATE", "UPDATE")
    subject = _Subject(f"kind-{name}", write, in_either(asks), holds and in_either(holds), rest)
    wrapped = _Subject(f"wrapped-{name}", rule_for(WRAPPERS, "CREATE"), kind.is_wrapped(asks), kind.is_wrapped(holds))
    yield from _by_namespace(subject, family, namespaces, reach)
    yield from _by_namespace(wrapped, family, namespaces, reach)

    # What follows keeps a workload running, or comes from autoscalers. So it passes while no replica answers.
    update = rule_for(resource, "UPDATE")
    if updaters and "suspend" in spec:
        tests = (is_from(updaters), subject.asks if holds else "", edited, is_sent)
        yield _entry(f"controlled-{name}.open", update, namespaces, *tests)
    is_unedited = (negated(edited), any_of(subject.asks, subject.is_reachable) if holds else "", is_sent)
    if (labelled := reach.with_required_labels.get(name)) is not None:
        yield _entry(f"unlabelled-{name}.open", update, namespaces + labelled, conditions.drops_a_label(), *is_unedited)
    if (limited := reach.with_growth_limits.get(name)) is None:
        return
    if grows := kind.changes_a_count():
        yield _entry(f"grown-{name}.open", update, namespaces + limited, grows, *is_unedited)
    if "scale" in spec:
        scale = rule_for(resource, "UPDATE", subresource="scale")
        rises = "object.?spec.?replicas.orValue(0) > oldObject.?spec.?replicas.orValue(0)"
        yield _entry(f"scaled-{name}.open", scale, namespaces + limited, rises)


def _by_namespace(subject: _Subject, family: Family, namespaces: Term, reach: Reach) -> Iterator[Object]:
    def entry_if(name: str, term: Term, *tests: str) -> Object:
        return _entry(name, subject.rule, namespaces + term, *tests, subject.rest, objects=subject.objects)

    governed, named = reach.governed.get(family.name), reach.named.get(family.name)
    if governed is not None:
        is_reached = any_of(subject.asks, subject.is_reachable) if subject.is_reachable else ""
        yield entry_if(f"governed-{subject.name}.closed", governed, is_reached)
    for name, term in outside(subject.name, governed):
        yield entry_if(f"{name}.closed", term, subject.asks)
        if named is not None and named != governed:
            yield entry_if(f"{name}.open", term + named, subject.is_reachable, negated(subject.asks))


def _entry(name: str, rule: Object, namespaces: Term, *tests: str, objects: Term = ()) -> Object:
    return make_entry(name, rule, namespaces, {"concerns-raypolicy": all_of(*tests)}, objects)


def _role_labels(kinds: Declarations) -> dict[str, list[str]]:
    """Return the values of each label by which a pod is a framework's."""
    found: dict[str, list[str]] = {}
    for family in (family for family in kinds.families.values() if not family.is_general):
        found.setdefault(family.labels.role, []).extend(family.labels.roles)
    return found


def _at(of: str, path: str, kind: str = "map") -> str:
    """Spell the map or the list at a dotted path below a map, or an empty one if there is anything else."""
    guards, steps = [], path.split(".")
    for index, step in enumerate(steps, 1):
        inner = f"{of}[{quoted(step)}]"
        guards.append(f"{quoted(step)} in {of} && type({inner}) == {kind if index == len(steps) else 'map'}")
        of = inner
    return f"({' && '.join(guards)} ? {of} : {'{}' if kind == 'map' else '[]'})"


def _differs(path: str) -> str:
    above, _, last = path.rpartition(".")
    new, old = (f"{_at(of, above) if above else of}[?{quoted(last)}]" for of in ("object", "oldObject"))
    return f"{new} !=\n  {old}"


def _any(items: str, name: str, test: str) -> str:
    return f"{items}.exists({name},\n{indent(test, '  ')})"


def _asks_in(annotations: str) -> str:
    """Whether some annotations have a record, or one of ours other than an opt-out."""
    return (
        f"[{annotations}].exists(notes, notes.exists(key, key.startsWith('{PREFIX}') &&\n"
        f"  !(key in {literal(_ASK_FOR_NOTHING)}) &&\n"
        "  !(key.endsWith('enabled') && type(notes[key]) == string && notes[key].trim().lowerAscii() == 'false')))"
    )


def _has_devices(pod: str) -> str:
    containers = " +\n".join(_at(pod, f"spec.{part}", "list") for part in ("containers", "initContainers"))
    extended = (
        f"{_at('container', f'resources.{side}')}.exists(name, name.contains('/'))" for side in ("limits", "requests")
    )
    return any_of(
        _any(f"({containers})", "container", f"type(container) == map && {any_of(*extended)}"),
        f"size({_at(pod, 'spec.resourceClaims', 'list')}) > 0",
        f"{_at(pod, 'metadata.annotations')}.exists(key, key in {literal(SHARING_ANNOTATIONS)})",
    )


def _is_from_owners_controller(kinds: Declarations, operators: Collection[str], *, of_pod: bool) -> str:
    """Whether an object is a part of a workload, and comes from an operator or from whoever reports on that owner."""
    owners = [one for family in kinds.families.values() if family.admits_workloads for one in family.resources.values()]
    owners += [Resource("apps/v1", "ReplicaSet", "replicasets")] if of_pod else [WRAPPERS, PODS]
    plurals = (f"{quoted(one.api_version.partition('/')[0] + '/' + one.kind)}: {quoted(one.plural)}" for one in owners)
    key = "owner.apiVersion.split('/')[0] + '/' + owner.kind"
    reports = (
        f"authorizer.group(owner.apiVersion.split('/')[0]).resource(plurals[{key}])\n"
        "  .subresource('status').namespace(request.namespace).check('update').allowed()"
    )
    is_deployments = f"(owner.kind != 'ReplicaSet' || '{DEPLOYMENTS_LABEL}' in object.metadata.?labels.orValue({{}}))"
    test = all_of(f"({key}) in plurals", is_deployments if of_pod else "", any_of(is_from(operators), reports))
    known = _any(f"[{{{', '.join(plurals)}}}]", "plurals", test)
    return _any(
        "object.metadata.?ownerReferences.orValue([])", "owner", f"owner.?controller.orValue(false) &&\n{known}"
    )


class GeneralConditions:
    """The conditions on one general kind. `of` is the name of a workload in CEL."""

    def __init__(self, spec: Object) -> None:
        self._spec = spec

    def asks(self, of: str) -> str:
        return _any(f"([dyn({of})] + {self._templates(of)})", "part", _asks_in(_at("part", "metadata.annotations")))

    def had_record(self) -> str:
        test = f"{_at('part', 'metadata.annotations')}.exists(key, key in {literal([RECORD, TEMPLATES])})"
        return "oldObject != null && " + _any(f"([dyn(oldObject)] + {self._templates('oldObject')})", "part", test)

    def has_devices(self, of: str) -> str:
        return _any(self._templates(of), "part", _has_devices("part"))

    def has_own_pods(self, of: str, roles: Mapping[str, list[str]]) -> str:
        """Whether not all its pods are sent as a framework's. `roles` are the values of each label that says so."""
        tests = (f"labels[?{quoted(key)}].orValue('') in {literal(values)}" for key, values in roles.items())
        is_own = any_of("size(each) == 0", _any("each", "labels", negated(any_of(*tests))))
        return _any(f"[{self._templates(of)}.map(part, {_at('part', 'metadata.labels')})]", "each", is_own)

    def is_new_or_edited(self) -> str:
        spec = self._spec
        paths = [groups.get("each") or groups["template"] for groups in spec["groups"]]
        paths += [*spec.get("reads", ()), *spec.get("lifetimes", {}).values()]
        if "processes" in spec:
            paths.append(spec["processes"]["at"])
        return conditions.is_new_or([*conditions.edits_of_metadata(), *map(_differs, paths)])

    def changes_a_count(self) -> str:
        """Whether an update changes a count of a single group. Any edit inside a list or a map counts as an edit."""
        single = (groups for groups in self._spec["groups"] if "each" not in groups)
        paths = (path for groups in single for path in (*groups.get("count", ()), *groups.get("atMost", ())))
        return any_of(*map(_differs, dict.fromkeys(paths)))

    def is_wrapped(self, test: str) -> str:
        """Whether an AppWrapper holds a workload of this kind that passes a test on `workload`."""
        resource = self._spec["resource"]
        is_kind = (f"workload[?'{key}'].orValue('') == {quoted(resource[key])}" for key in ("kind", "apiVersion"))
        inner = f"{_at('object', 'spec.components', 'list')}.map(one, type(one) == map, {_at('one', 'template')})"
        return _any(inner, "workload", all_of(*is_kind, test))

    def _templates(self, of: str) -> str:
        lists = []
        for groups in self._spec["groups"]:
            if each := groups.get("each"):
                found = f"({_at(of, each, 'list')} +\n  [{_at(of, each)}].map(all, all.map(key, all[key]))[0])"
                lists.append(f"{found}\n  .map(group, type(group) == map, {_at('group', groups['template'])})")
            else:
                lists.append(f"[{_at(of, groups['template'])}]")
        return "(" + " +\n".join(lists) + ")"
