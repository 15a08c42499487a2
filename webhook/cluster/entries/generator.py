"""Makes the entries for an install, its controllers and its governed namespaces.

Each subject, such as RayJobs or Ray's pods, has a pair. While no replica answers, what the `closed` entry matches is
refused, and what the `open` one matches passes. Governed namespaces have a pair of their own. `general.py` has the
entries of the general kinds.
"""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.cluster.entries import conditions, general
from webhook.cluster.entries.conditions import KindConditions, all_of, any_of, is_from, negated
from webhook.cluster.entries.configurations import PODS, make_entry, outside, rule_for
from webhook.cluster.settings import Settings
from webhook.kinds import BUNDLED, WRAPPERS, Family
from webhook.kinds.controllers import Controllers
from webhook.kube.objects import Object
from webhook.kube.selectors import Requirement, Term
from webhook.policy.governed import Reach


class Subject(NamedTuple):
    """Some requests, and the conditions on them in CEL. An empty condition does not apply."""

    name: str
    rule: Object
    # Its key among the selectors of governed namespaces.
    kind: str = ""
    # Whether the request is of any concern, and whether it asks for raypolicy.
    concerns: str = ""
    asks: str = ""
    # `asks` less what raypolicy's own patch makes true. The API server calls again only an entry that still matches.
    # If it is empty, a request that does not ask is not sent.
    asked_before: str = ""
    # Whether a controller sends it, and whether it must be sent then.
    is_from_controller: str = ""
    needs_call: str = ""
    pod_selector: Term = ()
    # A label that each pod of an operator's has.
    operators_label: str = ""


def mutating(settings: Settings, controllers: Controllers, reach: Reach) -> list[Object]:
    """Return the mutating entries, less what says how the server is called."""
    entries: list[Object] = []
    listed = [family.name for family in settings.listed_families]
    for family in settings.families_among(reach.kinds):
        if family.is_general:
            entries += general.entries_for(family, settings.namespaces, controllers, reach)
            continue
        # A cluster that has not said that it uses a framework sends only what asks for raypolicy.
        is_used = family.name in listed or family.name in reach.named
        for subject in _subjects(family, settings, controllers):
            term = () if settings.fails_closed and family.name in listed else reach.governed.get(subject.kind)
            if term is not None:
                entries += _for_governed(subject, settings.namespaces + term)
            if not is_used:
                subject = subject._replace(asked_before="", needs_call=all_of(subject.needs_call, subject.asks))
            for name, rest in outside(subject.name, term):
                entries += _pair(subject, name, settings.namespaces + rest)
        entries += _for_subresources(family, settings)
        if family.admits_workloads:
            entries += _for_required_labels(family, settings, reach)
    return entries


def _subjects(family: Family, settings: Settings, controllers: Controllers) -> Iterator[Subject]:
    operators = controllers.operators.get(family.name, ())
    asks = conditions.asks("object")
    # Where only pods are patched, they are what is judged, whoever makes them.
    has_templates = family.admits_workloads and settings.writes_templates
    yield Subject(
        f"{family.name}-pods",
        rule_for(PODS, "CREATE"),
        "Pod" if has_templates and "Pod" in family.match_kinds else family.name,
        asks=asks,
        asked_before=asks,
        is_from_controller=is_from(operators) if has_templates else "",
        needs_call=conditions.operators_pod_needs_call(),
        pod_selector=_selector_of_pods(family),
        operators_label=family.labels.workload,
    )
    if not family.admits_workloads:
        return
    asks, asks_or_has_record = conditions.asks("part"), conditions.asks_or_has_record("part")
    kinds = {one: KindConditions(family, one, relays=settings.relays) for one in family.resources.values()}
    for resource, kind in kinds.items():
        is_made_by_operator = BUNDLED.kinds[resource.group, resource.kind].get("madeByOperator")
        yield Subject(
            resource.plural,
            rule_for(resource, "CREATE", "UPDATE"),
            resource.kind,
            concerns=kind.is_new_or_edited(),
            asks=kind.anywhere_in_either(asks_or_has_record),
            asked_before=any_of(kind.anywhere_in_either(asks), kind.had_record()),
            is_from_controller=any_of(
                is_from({*controllers.of_wrappers, *(operators if is_made_by_operator else ())}),
                conditions.is_update_from({*operators, *controllers.kueue}),
            ),
        )
    yield Subject(
        f"{family.name}-{WRAPPERS.plural}",
        rule_for(WRAPPERS, "CREATE"),
        family.name,
        concerns=any_of(*(kind.is_wrapped() for kind in kinds.values())),
        asks=any_of(*(kind.is_wrapped(asks_or_has_record) for kind in kinds.values())),
        asked_before=any_of(*(kind.is_wrapped(asks) for kind in kinds.values())),
    )


def _for_governed(subject: Subject, namespaces: Term) -> Iterator[Object]:
    name, selector = f"governed-{subject.name}", subject.pod_selector
    if subject.is_from_controller and subject.operators_label:
        # Each condition makes the API server convert the whole pod, twice. A pod without that label needs none.
        bare = (*selector, Requirement(subject.operators_label, "DoesNotExist"))
        yield make_entry(f"{name}-bare.closed", subject.rule, namespaces, {}, bare)
        selector = (*selector, Requirement(subject.operators_label, "Exists"))
    yield from _pair(subject._replace(asks="", asked_before="", pod_selector=selector), name, namespaces)


def _pair(subject: Subject, name: str, namespaces: Term) -> Iterator[Object]:
    controller = subject.is_from_controller
    is_from_others = controller and negated(controller)
    closed = {
        "is-new-or-edited": subject.concerns,
        "is-not-from-a-controller": is_from_others,
        "asks-for-raypolicy": subject.asks,
    }
    yield make_entry(f"{name}.closed", subject.rule, namespaces, closed, subject.pod_selector)
    may_pass = any_of(
        controller and all_of(controller, subject.needs_call),
        subject.asked_before and all_of(is_from_others, negated(subject.asked_before)),
    )
    if may_pass:
        opened = {"is-new-or-edited": subject.concerns, "may-pass-unanswered": may_pass}
        yield make_entry(f"{name}.open", subject.rule, namespaces, opened, subject.pod_selector)


def _for_subresources(family: Family, settings: Settings) -> Iterator[Object]:
    """Autoscalers use these, so they pass while no replica answers."""
    resize = rule_for(PODS, "UPDATE", subresource="resize")
    yield make_entry(f"{family.name}-resize.open", resize, settings.namespaces, {}, _selector_of_pods(family))
    for key, resource in family.resources.items():
        if "scale" in BUNDLED.kinds[key]:
            scale = rule_for(resource, "UPDATE", subresource="scale")
            yield make_entry(f"{resource.plural}-scale.open", scale, settings.namespaces, {})


def _for_required_labels(family: Family, settings: Settings, reach: Reach) -> Iterator[Object]:
    """A label is no reason to hold anything up, so its removal passes while no replica answers."""
    for resource in family.resources.values():
        if (term := reach.with_required_labels.get(resource.kind)) is not None:
            edited = KindConditions(family, resource, relays=settings.relays).is_new_or_edited()
            drops = {"only-drops-a-label": all_of(conditions.drops_a_label(), negated(edited))}
            rule = rule_for(resource, "UPDATE")
            yield make_entry(f"{resource.plural}-labels.open", rule, settings.namespaces + term, drops)


def _selector_of_pods(family: Family) -> Term:
    return (Requirement(family.labels.role, "In", tuple(family.labels.roles)),)
