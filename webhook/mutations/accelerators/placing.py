"""Keeps a pod to the nodes that have some candidates. Touches node affinity and tolerations."""

from collections.abc import Sequence

from webhook.mutations import affinity
from webhook.mutations.placement import tolerate
from webhook.mutations.pod import PodUnderEdit
from webhook.notes import Cause
from webhook.policy import candidates
from webhook.policy.candidates import Candidate, NoCandidateError


def possible(pod: PodUnderEdit, found: Sequence[Candidate]) -> tuple[Candidate, ...]:
    """Return the candidates that the pod's own placement leaves, or raise an error that names both sides."""
    own = affinity.required_terms(pod)
    if left := tuple(fit for fit in found if affinity.admits(own, fit.term)):
        return left
    raise NoCandidateError(affinity.contradiction(pod, candidates.merged(fit.term for fit in found)))


def keep_to(pod: PodUnderEdit, found: Sequence[Candidate], cause: Cause) -> None:
    """Require a node for one of the candidates, prefer the first candidate, and tolerate those nodes' taints."""
    affinity.require(pod, candidates.merged(fit.term for fit in found), cause)
    if len(found) > 1:
        affinity.prefer(pod, tuple(needed for needed in found[0].term if needed.operator == "In"), cause)
    tolerate_for(pod, found, cause)


def tolerate_for(pod: PodUnderEdit, found: Sequence[Candidate], cause: Cause) -> None:
    """Tolerate the taints of the nodes that have some candidates."""
    for toleration in (toleration for fit in found for toleration in fit.tolerations):
        tolerate(pod, toleration, cause)
