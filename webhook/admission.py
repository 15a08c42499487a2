"""Turns an AdmissionReview into its answer. HTTP is left to the server, so that tests and benchmarks need none."""

import base64
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import orjson

from webhook import families
from webhook.engine import Mode, Outcome, concern, decide, growth, relaying
from webhook.files.nodes import MAX_DEPTH
from webhook.kinds import group_and_kind
from webhook.kube.objects import Object, count_at, dig, is_deeper, list_at, map_at, text_at
from webhook.notes import Note
from webhook.policy import entitlements, proposals
from webhook.policy.namespaces import unlabelled
from webhook.policy.policy_set import PolicySet
from webhook.policy.proposals import ExistingPolicies
from webhook.policy.schema import CATALOG_KIND, KINDS
from webhook.record.format import PREFIX
from webhook.text import one_line

API_VERSION = "admission.k8s.io/v1"
# The API server drops a warning with a line break, and cuts them all once they pass 4 KiB together.
_WARNINGS_BUDGET = 3900
_LONGEST_WARNING = 1000
_LONGEST_REFUSAL = 64 * 1024
_LONGEST_AUDIT_ANNOTATION = 16 * 1024
_WRITES = ("CREATE", "UPDATE")
# `raypolicy doctor` sends a pod with this annotation, and is told which policies the replica serves.
PROBE, SERVING = PREFIX + "doctor-probe", "this replica serves policy revision"
# `raypolicy available` sends a dry run with this one, and is refused with the report on its namespace.
QUESTION, ANSWER = PREFIX + "what-is-available", "available in this namespace: "
_FLYTE_GROUPS = ("flyte.lyft.com", "flyte.org")
_ALONE = ExistingPolicies({}, None, unlabelled)
_SERVES_DEFAULTS = Mode()

Result = Literal["patched", "unchanged", "refused", "error"]


class BadReviewError(Exception):
    """The body is no AdmissionReview. The message is one line."""


class Answer(NamedTuple):
    """The response to one review, with what the log and the metrics need to know of the decision."""

    request: Object
    response: Object
    result: Result
    outcome: Outcome | None = None
    # For an internal error: its type and stack. Its message stays out, as it might quote an env value.
    stack: Sequence[str] = ()

    def body(self) -> bytes:
        return review_of(self.response)


def review_of(response: Object) -> bytes:
    """Return the AdmissionReview that carries a response, as JSON."""
    return orjson.dumps({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response})


def parse(body: bytes) -> Object:
    """Return the request in an AdmissionReview's bytes, or raise BadReviewError."""
    try:
        review = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise BadReviewError(f"the body is not JSON, or is nested deeper than 1024 levels: {error.msg}") from None
    if text_at(review, "kind") != "AdmissionReview" or review.get("apiVersion") != API_VERSION:
        raise BadReviewError(f"the body is not an AdmissionReview of {API_VERSION}")
    if not text_at(review, "request", "uid"):
        raise BadReviewError("the AdmissionReview has no request.uid")
    request: Object = review["request"]
    if not text_at(request, "operation"):
        raise BadReviewError("the AdmissionReview has no request.operation")
    if request["operation"] in _WRITES and not isinstance(request.get("object"), dict):
        raise BadReviewError(f"the AdmissionReview of a {request['operation']} has no request.object")
    return request


def mutate(request: Object, policies: PolicySet, mode: Mode = _SERVES_DEFAULTS) -> Answer:
    """Answer the review of a pod or a workload with a patch or a refusal. A fault in raypolicy becomes code 500."""
    try:
        subresource = request.get("subResource")
        if request["operation"] not in _WRITES or (subresource and subresource not in ("scale", "resize")):
            return Answer(request, _allowed(request), "unchanged")
        if request.get("dryRun") is True and QUESTION in map_at(request, "object", "metadata", "annotations"):
            return _tell_what_is_available(request, policies)
        decide_on = _decide_on_scale if subresource == "scale" else _decide_on_object
        return _answer(request, decide_on(request, policies, mode), policies)
    except Exception as error:
        return _failed(request, error)


def validate(request: Object, existing: Callable[[], ExistingPolicies] = lambda: _ALONE) -> Answer:
    """Refuse a policy ConfigMap or object that the server could not load, and the deletion of a catalog in use."""
    try:
        if request["operation"] not in (*_WRITES, "DELETE") or request.get("subResource"):
            return Answer(request, _allowed(request), "unchanged")
        return _validate(request, existing)
    except Exception as error:
        return _failed(request, error)


def refuse(request: Object, message: str, *, may_pass: bool = False) -> Answer:
    """Refuse a review without judging the object. `may_pass` says that the same request may succeed later."""
    return Answer(request, _refused(request, 403 if may_pass else _code_for(request), message), "refused")


def _code_for(request: Object) -> int:
    """Return the status of a refusal. Flyte retries a 403 until the task's retries are spent, and stops at a 400."""
    owners = list_at(request, "object", "metadata", "ownerReferences")
    return 400 if any(group_and_kind(owner)[0] in _FLYTE_GROUPS for owner in owners) else 403


def _failed(request: Object, error: Exception) -> Answer:
    # Measuring every object would cost each review time, so depth is looked at only once it has done harm.
    if is_deeper([[dig(request, (side, "spec"))] for side in ("object", "oldObject")], MAX_DEPTH):
        return refuse(request, f"it is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    stack = traceback.extract_tb(error.__traceback__, -20)
    frames = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in stack]
    message = f"internal error in raypolicy; nothing was changed. Its log has the details under uid {request['uid']}."
    return Answer(request, _refused(request, 500, message), "error", stack=[*frames, type(error).__name__])


def _tell_what_is_available(request: Object, policies: PolicySet) -> Answer:
    """A refusal is the one answer that no later check, such as a quota, keeps from its sender."""
    report = entitlements.report(policies, text_at(request, "namespace") or "default")
    message = ANSWER + base64.b64encode(orjson.dumps(report, default=str)).decode()
    return Answer(
        request, {"uid": request["uid"], "allowed": False, "status": {"code": 403, "message": message}}, "unchanged"
    )


def _decide_on_object(request: Object, policies: PolicySet, mode: Mode) -> Outcome:
    document = request["object"]
    if "kind" not in document:
        group, version, kind = (text_at(request, "kind", part) for part in ("group", "version", "kind"))
        document = document | {"kind": kind, "apiVersion": f"{group}/{version}".removeprefix("/")}
    old = map_at(request, "oldObject") if request["operation"] == "UPDATE" else None
    namespace = text_at(request, "namespace") or text_at(document, "metadata", "namespace") or "default"
    user = text_at(request, "userInfo", "username") if mode.knows_operators else ""
    manager = text_at(request, "options", "fieldManager") if old else ""
    if request.get("subResource") == "resize":
        return decide(document, policies, namespace, mode, old=old or {}, is_resize=True)
    if mode.relays:
        judge = partial(decide, policies=policies, mode=mode, user=user, field_manager=manager)
        return relaying.admit(document, namespace, old, judge, text_at(request, "requestKind", "version"))
    return decide(document, policies, namespace, mode, old=old, user=user, field_manager=manager)


def _decide_on_scale(request: Object, policies: PolicySet, mode: Mode) -> Outcome:
    """Judge a Scale as the update of its workload that it stands for."""
    scale, namespace = request["object"], text_at(request, "namespace")
    group, plural = (text_at(request, "resource", part) for part in ("group", "resource"))
    kind = families.table(policies.kinds).with_plural(group, plural)
    wanted, before = (count_at(request, side, "spec", "replicas") or 0 for side in ("object", "oldObject"))
    if not (kind and kind.scale_path and wanted > before and growth.is_limited(policies.covering(namespace))):
        return Outcome(scale, scale, namespace)
    if (stored := policies.store.read(f"{kind.resource.path(namespace)}/{text_at(request, 'name')}")) is None:
        return Outcome(scale, scale, namespace, warnings=[Note(growth.UNREAD)])
    if kind.family.is_general and concern.is_part(stored, families.table(policies.kinds)):
        return Outcome(scale, scale, namespace)
    outcome = decide(growth.scaled(stored, kind, scale), policies, namespace, mode, old=stored)
    outcome.original = outcome.result = scale
    return outcome


def _answer(request: Object, outcome: Outcome, policies: PolicySet) -> Answer:
    result: Result = "refused" if outcome.problems else "unchanged"
    response = _refused(request, _code_for(request), outcome.refusal) if outcome.problems else _allowed(request)
    if patch := outcome.patch():
        response["patchType"] = "JSONPatch"
        response["patch"] = base64.b64encode(orjson.dumps(patch)).decode()
        result = "patched"
    if PROBE in map_at(request, "object", "metadata", "annotations"):
        outcome.warnings.insert(0, Note(f"{SERVING} {policies.revision}"))
    if outcome.warnings or outcome.audit:
        response["warnings"] = _fitted(outcome.notices)
    if outcome.audit:
        response["auditAnnotations"] = {"audit": one_line("; ".join(outcome.audit))[:_LONGEST_AUDIT_ANNOTATION]}
    return Answer(request, response, result, outcome)


def _validate(request: Object, existing: Callable[[], ExistingPolicies]) -> Answer:
    proposed, old = map_at(request, "object"), map_at(request, "oldObject")
    # A label or a finalizer can be edited on a broken object too.
    is_same = bool(old) and proposed.get("kind") in KINDS and proposed | {"metadata": None} == old | {"metadata": None}
    deletes_catalog = request["operation"] == "DELETE" and old.get("kind") == CATALOG_KIND
    if not deletes_catalog and (is_same or proposed.get("kind") not in ("ConfigMap", *KINDS)):
        return Answer(request, _allowed(request), "unchanged")
    try:
        warnings = (
            proposals.check_deletion(old, existing()) if deletes_catalog else proposals.check(proposed, existing())
        )
    except proposals.RefusedError as error:
        return Answer(request, _refused(request, 422, str(error)), "refused")
    return Answer(request, _allowed(request) | ({"warnings": _fitted(warnings)} if warnings else {}), "unchanged")


def _allowed(request: Object) -> Object:
    return {"uid": request["uid"], "allowed": True}


def _refused(request: Object, code: int, message: str) -> Object:
    message = one_line(message)
    if len(message) > _LONGEST_REFUSAL:
        message = f"{message[:_LONGEST_REFUSAL]}... (cut short; `raypolicy explain` or `validate` shows the rest)"
    reason = {"reason": "BadRequest"} if code == 400 else {}
    return {"uid": request["uid"], "allowed": False, "status": {"code": code, "message": message} | reason}


def _fitted(warnings: Sequence[str]) -> list[str]:
    fitted: list[str] = []
    room = _WARNINGS_BUDGET
    for warning in warnings:
        line = f"raypolicy: {warning[:_LONGEST_WARNING]}"
        if not line.isprintable():
            line = "".join(char if char.isprintable() else " " for char in line)
        room -= len(line.encode())
        if room < 0:
            return [*fitted, f"raypolicy: {len(warnings) - len(fitted)} more; `raypolicy explain` shows them all"]
        fitted.append(line)
    return fitted
