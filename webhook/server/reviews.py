"""Answers a review's bytes, and leaves a log line and metrics for each decision."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import NamedTuple

from webhook import admission, families
from webhook.admission import Answer
from webhook.kube.objects import Object, text_at
from webhook.logs import log
from webhook.policy.schema import CATALOG_KIND, KINDS
from webhook.server import budget, metrics
from webhook.server.reload import LivePolicies

JSON = "application/json"
TEXT = "text/plain; charset=utf-8"
_KNOWN_KINDS = {"Pod", "ConfigMap", *KINDS, *families.KINDS}
_MOST_LOGGED = 20
# Each takes up to 100 bytes once it is parsed. A pod has some hundreds.
_MOST_VALUES = 1_000_000
_TOO_DENSE = (
    f"the request has more than {_MOST_VALUES:,} values, counted by its commas and brackets. Make the object smaller."
)
_NO_LABELS = (
    "the policies depend on the labels of namespace {name}, which could not be read ({cause}). "
    "Try again once it can be."
)
_OVER_BUDGET = (
    f"raypolicy gave up on this object after {budget.BUDGET_SECONDS} s of computing. "
    "Give it fewer groups, annotations, tolerations or affinity terms."
)


class Reply(NamedTuple):
    """An HTTP response."""

    status: int
    content_type: str
    body: bytes
    headers: tuple[tuple[str, str], ...] = ()


def bad_request(status: int, cause: str) -> Reply:
    """Count and log a request that is no AdmissionReview, and return the HTTP error."""
    metrics.BAD_REQUESTS.labels(status).inc()
    log("warning", "bad request", status=status, cause=cause)
    return Reply(status, TEXT, f"{cause}\n".encode())


class Reviewer:
    """Answers reviews under the policies of the moment."""

    def __init__(
        self,
        policies: LivePolicies,
        *,
        write_templates: bool,
        trusted_operators: tuple[str, ...] = (),
        relays: bool = False,
        families: tuple[str, ...] = families.BY_DEFAULT,
    ) -> None:
        self.policies = policies
        self._mutate = partial(
            admission.mutate,
            write_templates=write_templates,
            trusted_operators=trusted_operators,
            relays=relays,
            families=families,
        )
        budget.install()

    def mutate(self, body: bytes, unreadable: Mapping[str, str] | None = None) -> Reply:
        """Answer a review of a pod or workload, or raise UnseenNamespace if labels must be fetched first.

        `unreadable` has the namespaces for which the fetch has failed, each with the cause.
        """
        policies = self.policies.current
        if unreadable:
            for name, cause in unreadable.items():
                if policies.enforces_by_labels(name):
                    return self.refuse(body, _NO_LABELS.format(name=name, cause=cause))
            policies = policies.without_labels_of(unreadable)

        def decide(request: Object) -> Answer:
            try:
                with budget.limited():
                    return self._mutate(request, policies)
            except budget.OverBudget:
                return admission.refuse(request, _OVER_BUDGET)

        return _answer(body, policies.revision, decide)

    def refuse(self, body: bytes, message: str) -> Reply:
        """Refuse a review for a cause that may pass."""
        return _answer(body, self.policies.current.revision, partial(admission.refuse, message=message, may_pass=True))

    def validate(self, body: bytes) -> Reply:
        """Answer a review of a policy ConfigMap or a policy object."""

        def decide(request: Object) -> Answer:
            is_for_catalog = text_at(request, "kind", "kind") == CATALOG_KIND
            return admission.validate(request, partial(self.policies.existing, is_for_catalog=is_for_catalog))

        return _answer(body, self.policies.current.revision, decide)


def _answer(body: bytes, revision: str, decide: Callable[[Object], Answer]) -> Reply:
    started = perf_counter()
    if len(body) > _MOST_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > _MOST_VALUES:
        return _too_dense(body)
    try:
        answer = decide(admission.parse(body))
    except admission.BadReviewError as error:
        return bad_request(400, str(error))
    reply = Reply(200, JSON, answer.body())
    seconds = perf_counter() - started
    kind = text_at(answer.request, "object", "kind")
    _count(answer, kind if kind in _KNOWN_KINDS else "other", seconds)
    _log(answer, kind, revision, seconds)
    return reply


def _too_dense(body: bytes) -> Reply:
    """Refuse by the uid if that can be found unparsed, as an HTTP error would pass a webhook that fails open."""
    reply = bad_request(413, _TOO_DENSE)
    found = re.search(rb'"request": ?\{"uid": ?"([\w-]+)"', body[:256])
    return Reply(200, JSON, admission.refuse({"uid": found[1].decode()}, _TOO_DENSE).body()) if found else reply


def _count(answer: Answer, kind: str, seconds: float) -> None:
    metrics.duration(answer.result).observe(seconds)
    pods = answer.outcome.pods if answer.outcome else ()
    # Teams choose their policies' names, and must not be able to multiply the series.
    counted = {(pod.role, "(team)" if policy.team else policy.name) for pod in pods for policy in pod.policies}
    for role, policy in counted or {(pod.role, "") for pod in pods} or {("", "")}:
        metrics.decisions(kind, role, policy, answer.result).inc()
    for name, audit in answer.outcome.audits.items() if answer.outcome else ():
        for role in audit.roles:
            metrics.decisions(kind, role, name, "would-refuse" if audit.refuses else "would-patch").inc()


def _log(answer: Answer, kind: str, revision: str, seconds: float) -> None:
    request, outcome = answer.request, answer.outcome
    details: Object = {"stack": answer.stack} if answer.stack else {}
    if not answer.response["allowed"]:
        details["refusal"] = answer.response["status"]["message"][:2000]
    if outcome:
        details["policies"] = [policy.name for policy in outcome.policies]
        if answer.result == "patched":
            # Names only: a value may be an env value.
            details["fields"] = sorted({change.field for pod in outcome.pods for change in pod.changes})
        if outcome.warnings:
            details["warnings"] = outcome.warnings[:_MOST_LOGGED]
        if outcome.audit:
            details["audit"] = outcome.audit[:_MOST_LOGGED]
    log(
        "error" if answer.stack else "info",
        "decision",
        uid=request["uid"],
        operation=request["operation"],
        kind=kind,
        namespace=text_at(request, "namespace"),
        name=text_at(request, "name") or text_at(request, "object", "metadata", "generateName"),
        dryRun=request.get("dryRun") is True,
        result=answer.result,
        revision=revision,
        ms=round(seconds * 1000, 3),
        **details,
    )
