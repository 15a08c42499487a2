"""What the server sends, counts and logs for one review."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.admission import Answer, Result, review_of
from webhook.kinds import BUNDLED
from webhook.kube.objects import Object, text_at
from webhook.policy.schema import KINDS
from webhook.server import metrics
from webhook.server.logs import log

_KNOWN_KINDS = {"Pod", "ConfigMap", *KINDS, *(kind for _, kind in BUNDLED.kinds)}
_MOST_LOGGED = 20


class Decision(NamedTuple):
    """An answer as plain JSON, without the object that the answer is about, so that it can serve an equal review."""

    response: Object
    result: Result
    # The role, the policy and the result of each series of `raypolicy_decisions_total` that the review counts in.
    series: Sequence[Sequence[str]]
    # The fields of the log line that follow from the object.
    details: Object

    @classmethod
    def of(cls, answer: Answer) -> "Decision":
        return cls(answer.response, answer.result, _series_of(answer), _details_of(answer))

    def body_for(self, request: Object) -> bytes:
        return review_of(self.response | {"uid": request["uid"]})

    def report(self, request: Object, revision: str, seconds: float) -> None:
        kind = text_at(request, "object", "kind")
        metrics.duration(self.result).observe(seconds)
        for series in self.series:
            metrics.decisions(kind if kind in _KNOWN_KINDS else "other", *series).inc()
        log(
            "error" if self.result == "error" else "info",
            "decision",
            uid=request["uid"],
            operation=request["operation"],
            kind=kind,
            namespace=text_at(request, "namespace"),
            name=text_at(request, "name") or text_at(request, "object", "metadata", "generateName"),
            user=text_at(request, "userInfo", "username"),
            dryRun=request.get("dryRun") is True,
            result=self.result,
            revision=revision,
            ms=round(seconds * 1000, 3),
            **self.details,
        )


def _series_of(answer: Answer) -> list[tuple[str, str, str]]:
    result, outcome = answer.result, answer.outcome
    if not outcome:
        return [("", "", result)]
    # Teams choose their policies' names, and must not be able to multiply the series.
    matched = {(pod.role, "(team)" if one.team else one.name, result) for pod in outcome.pods for one in pod.policies}
    series: list[tuple[str, str, str]] = list(
        matched or {(pod.role, "", result) for pod in outcome.pods} or [("", "", result)]
    )
    for name, audit in outcome.audit_by_policy.items():
        for role in audit.roles:
            series.append((role, name, "would-refuse" if audit.refuses else "would-patch"))
    return series


def _details_of(answer: Answer) -> Object:
    details: Object = {"stack": answer.stack} if answer.stack else {}
    if answer.result in ("refused", "error"):
        details["refusal"] = answer.response["status"]["message"][:2000]
    if outcome := answer.outcome:
        details["policies"] = [policy.name for policy in outcome.policies]
        if answer.result == "patched":
            # Names only: a value may be an env value.
            details["fields"] = sorted({change.field for pod in outcome.pods for change in pod.changes})
        if outcome.warnings:
            details["warnings"] = outcome.warnings[:_MOST_LOGGED]
        if outcome.audit:
            details["audit"] = outcome.audit[:_MOST_LOGGED]
    return details
