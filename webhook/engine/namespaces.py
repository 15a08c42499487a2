"""Finds the namespace that an object belongs in. Only `mutate` and the relay can move an object there."""

from typing import NamedTuple

from webhook import families
from webhook.engine.outcome import Outcome
from webhook.kinds import Family
from webhook.kube.objects import Object, dig, list_at
from webhook.notes import Cause, Note
from webhook.policy import placeholders, values
from webhook.policy.namespaces import Namespace
from webhook.policy.rules import Policy
from webhook.record.format import PREFIX
from webhook.text import did_you_mean, listed

_ANNOTATION = PREFIX + "namespace"
ASKED = Cause.of_annotation(_ANNOTATION)


class Destination(NamedTuple):
    """A target namespace, and the annotation or policy that chose the namespace."""

    namespace: str
    cause: Cause


class NotAllowedError(Exception):
    """The target namespace cannot be worked out, or no policy allows that target."""


def asked_for(document: Object, table: families.Table) -> list[str]:
    """List the namespaces that the templates' annotations name, or else the object's own annotation."""
    places = [pod_set.pod for pod_set in table.pod_sets_in(document)]
    for candidates in (places, [workload for _, workload in table.wrapped_in(document)], [document]):
        found = [dig(place, ("metadata", "annotations", _ANNOTATION)) for place in candidates]
        if names := sorted({str(name).strip() for name in found if name is not None}):
            return names
    return []


def is_free_to_move(document: Object, old: Object | None, table: families.Table) -> bool:
    """Whether an object may be sent on. An owned object stays, and a stored one unless it names a new target."""
    has_owner = bool(list_at(document, "metadata", "ownerReferences"))
    if document["kind"] == "Pod":
        return not has_owner
    kind = table.find(document)
    if kind and (has_owner if kind.family.is_general else kind.is_owned(document)):
        return False
    return old is None or asked_for(document, table) not in ([], asked_for(old, table))


def destination(
    outcome: Outcome, policies: list[Policy], namespace: Namespace, table: families.Table
) -> Destination | None:
    """Return where an object must go, or None if the object is there already."""
    here = namespace.name
    senders = (policy for policy in policies if policy.target_namespace)
    sender = max(senders, key=lambda policy: policy.strength, default=None)
    default = here
    if sender:
        cause = Cause(f"policy {sender.name} (targetNamespace)")
        try:
            default = placeholders.filled(sender.target_namespace, namespace)
        except placeholders.UnfillableError as error:
            raise NotAllowedError(f"{cause}: {error}") from None
    names = asked_for(outcome.original, table)
    if len(names) > 1:
        raise NotAllowedError(f"the templates' {_ANNOTATION} annotations name {listed(names)}. Make them agree.")
    if not names or not _is_valid(names[0]):
        return Destination(default, cause) if default != here else None
    name = names[0]
    if name != default and not any(name in policy.allowed_targets for policy in policies):
        allowed = [pattern for policy in policies for pattern in policy.allowed_targets.written]
        allowed += [default] if sender else []
        raise NotAllowedError(
            f"{ASKED}: {name!r}: no policy for namespace {here} has it in allowTargetNamespaces."
            f"{did_you_mean(name, allowed)} The allowed targets: {listed(allowed)}."
        )
    return Destination(name, ASKED) if name != here else None


def directions(here: str, there: Destination, family: Family) -> Note:
    """Word the refusal of an object in the wrong namespace, with the ways to the right one."""
    return Note(
        f"it belongs in namespace {there.namespace} by {there.cause}, not in {here}, and admission cannot move an "
        f"object. Send it with `raypolicy mutate FILE -n {here} --policies FOLDER | kubectl apply -f -`, "
        f"or set {family.namespace_setting} to {there.namespace}.",
        there.cause,
    )


def _is_valid(name: str) -> bool:
    """Whether a name is a namespace's. An invalid name is reported with the other annotations."""
    try:
        values.namespace(name)
    except ValueError:
        return False
    return True
