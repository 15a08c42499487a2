"""Admission with the relay on: an object for another namespace is judged as if there, and becomes a stand-in."""

from collections.abc import Callable

from webhook import families, stand_ins
from webhook.engine import namespaces
from webhook.engine.outcome import Outcome
from webhook.kube import shape
from webhook.kube.editor import Editor
from webhook.kube.objects import Object, dig, dotted, text_at
from webhook.kube.pods import was_filled_in
from webhook.notes import Note
from webhook.policy import values
from webhook.rank import Rank
from webhook.record import kueue, resource
from webhook.record.applies import Applies
from webhook.stand_ins import RAY

RAY_KINDS = {name: families.BUNDLED.kinds[group, name] for group, name in RAY.resources}
# `decide`, with all given but the object, the namespace, `old` and `may_move`.
Decide = Callable[..., Outcome]
# Where a stand-in gets its marks. Admission comes before schema validation, so these may be anything.
_WRITTEN: shape.Shape = {"metadata": {"labels": dict, "annotations": dict}, "spec": dict}
_QUEUE_LABEL = ("metadata", "labels", kueue.QUEUE_LABEL)


def admit(document: Object, namespace: str, old: Object | None, decide: Decide, version: str = "") -> Outcome:
    """Decide on an object, and turn an object that belongs in another namespace into a stand-in.

    `version` is the API version that the client wrote, which the API server converts before the call.
    """
    if old is not None and stand_ins.is_stand_in(old):
        # Only a webhook that was called after raypolicy's can have left a queue label on a stored stand-in.
        if (before := _without_default_queue(old)) is old:
            return _edited(document, namespace, old, decide)
        return _as_answer_for(document, _edited(_without_default_queue(document), namespace, before, decide))
    if old is None and (unqueued := _without_default_queue(document)) is not document:
        outcome = admit(unqueued, namespace, old, decide, version)
        if outcome.moved_by:
            return _as_answer_for(document, outcome)
    claims_stand_in = stand_ins.has_role(document, stand_ins.STAND_IN)
    obstacle = _obstacle(document, old, claims_stand_in, version)
    authored = stand_ins.authored(document) if claims_stand_in and not obstacle else document
    outcome = decide(authored, namespace=namespace, old=old, may_move=not obstacle)
    if obstacle and outcome.belongs_in:
        outcome.problems.insert(1, Note(f"The relay cannot send it on, as {obstacle}."))
    elif claims_stand_in and not outcome.moved_by and not outcome.problems:
        fix = f"Remove the label {stand_ins.ROLE} and spec.managedBy."
        outcome.problems.append(Note(f"it is marked as a stand-in, but no policy sends it on from here. {fix}"))
    elif outcome.moved_by:
        here = f"The object in {namespace} is a stand-in, which shows its status and passes on edits and deletion."
        outcome.warnings.insert(0, Note(f"it runs in namespace {outcome.namespace}, by {outcome.moved_by}. {here}"))
    return _stored(outcome, document, None) if outcome.moved_by or outcome.problems else outcome


def _without_default_queue(document: Object) -> Object:
    """Take back what Kueue wrote for a LocalQueue named `default`, which is this namespace's and not the target's."""
    if text_at(document, *_QUEUE_LABEL) != "default":
        return document
    if not (RAY.is_workload(document) and resource.can_open(document, kind := RAY_KINDS[document["kind"]])):
        return document
    # If the webhook is called again, the author's queue is in the mark, and Kueue has filled the label in anew.
    has_own = stand_ins.is_stand_in(document) and stand_ins.queue_of(document)
    if not has_own and resource.ResourceDraft(document, kind).writer(resource.QUEUE) is not Rank.API_SERVER:
        return document
    editor = Editor(document)
    editor.remove(_QUEUE_LABEL, keep=1)
    if has_own:
        return editor.document
    for path in {("spec", "suspend"), (*kind.cluster_path(document), "suspend")}:
        _, key, *below = path
        if was_filled_in(document, str(key), *(f"f:{step}" for step in below)):
            editor.remove(path, keep=len(below) + 1)
        elif dig(Applies(document, families.BUNDLED.find).manifest, path) is False:
            editor.set(path, False)
    return editor.document


def _as_answer_for(document: Object, outcome: Outcome) -> Outcome:
    """Make a decision on an edited copy of a document into a patch for the document itself."""
    outcome.original, outcome.result = document, document if outcome.problems else outcome.result
    return outcome


def _obstacle(document: Object, old: Object | None, claims_stand_in: bool, version: str) -> str | None:
    if families.BUNDLED.wrapped_in(document):
        return "Kueue counts an AppWrapper where it is"
    if not RAY.is_workload(document) and document.get("kind") != "Pod":
        return "it sends on only Ray's resources"
    if document["kind"] not in stand_ins.KINDS:
        return f"a {text_at(document, 'kind')} has no spec.managedBy, by which a stand-in is kept from running"
    api_version = RAY_KINDS[document["kind"]].resource.api_version
    if version == "v1alpha1" or document["apiVersion"] != api_version:
        return f"its API version has no spec.managedBy. Write apiVersion: {api_version}"
    if faults := shape.faults(document, _WRITTEN):
        return f"its {dotted(faults[0].path)} is not a map"
    if old is not None:
        return "it exists here already. Delete it and create it again"
    if stand_ins.has_role(document, stand_ins.REAL):
        return "it has been sent on once already"
    if stand_ins.is_left_alone(document) and not claims_stand_in:
        return "it is MultiKueue's, by its spec.managedBy"
    return None


def _edited(document: Object, namespace: str, old: Object, decide: Decide) -> Outcome:
    """Judge an edit of a stand-in by the policies of the real object's namespace, as the real object cannot move."""
    if faults := shape.faults(document, _WRITTEN):
        return Outcome(document, document, namespace, problems=[Note(str(fault)) for fault in faults])
    sent, stored = document, old
    if _drops_queue(document, old):
        sent, stored = stand_ins.without_queue(document), stand_ins.without_queue(old)
    before, after = stand_ins.authored(old), stand_ins.authored(sent)
    try:
        target = values.namespace(stand_ins.target_of(old))
    except ValueError:
        target = namespace
    asked = namespaces.asked_for(after, families.BUNDLED)
    if asked not in ([], [target], namespaces.asked_for(before, families.BUNDLED)):
        problem = Note(f"it runs in namespace {target}, and cannot be moved. Delete it and create it again.")
        return Outcome(document, document, target, problems=[problem])
    outcome = decide(after, namespace=target, old=before, may_move=False, is_stand_in=True)
    return _as_answer_for(document, _stored(outcome, sent, stored))


def _drops_queue(document: Object, old: Object) -> bool:
    """Whether the queue label has left the manifest. A stand-in has no such label, so the apply removes nothing."""
    applies, earlier = (Applies(version, families.BUNDLED.find) for version in (document, old))
    return not kueue.has_queue(document) and applies.has_dropped(earlier, _QUEUE_LABEL)


def _stored(outcome: Outcome, document: Object, old: Object | None) -> Outcome:
    """Make the result a stand-in with the author's templates. The real object's are rendered at its own admission."""
    outcome.original = document
    outcome.result = document if outcome.problems else stand_ins.made_of(document, outcome.namespace, old)
    outcome.pods = [pod._replace(changes=()) for pod in outcome.pods]
    return outcome
