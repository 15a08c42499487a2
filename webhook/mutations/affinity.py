"""Narrowing and widening where a pod may run. Touches required and preferred node affinity."""

from collections.abc import Callable, Sequence

from webhook.kube import selectors
from webhook.kube.fields import PREFERRED, REQUIRED
from webhook.kube.objects import Object
from webhook.kube.selectors import Requirement, Term
from webhook.mutations.pod import RayPod
from webhook.notes import Cause

_TOP_WEIGHT = 100


def placements(pod: RayPod) -> list[Term]:
    """The pod's nodeSelector joined with each required term. A node suits if it meets one of them."""
    selector = selectors.term_of_labels(pod.spec.get("nodeSelector") or {})
    return [selector + selectors.term_of(term) for term in pod.get(REQUIRED) or () if not _is_empty(term)] or [selector]


def admits(own: Sequence[Term], wanted: Term) -> bool:
    return any(selectors.compatible(term, wanted) for term in own)


def contradiction(own: Sequence[Term], alternatives: Sequence[Term]) -> str:
    keys = _keys(alternatives)
    theirs = dict.fromkeys(selectors.describe(each for each in term if each.key in keys) for term in own)
    ours = " or ".join(map(selectors.describe, alternatives))
    return (
        f"it needs {ours}, but the pod's own nodeSelector or affinity needs {' or '.join(theirs)}. Remove one of them."
    )


def require(pod: RayPod, alternatives: Sequence[Term], cause: Cause) -> None:
    """AND the alternatives into every required term: one term for each pair that can hold."""
    selector = selectors.term_of_labels(pod.spec.get("nodeSelector") or {})
    terms = pod.get(REQUIRED)
    narrowed: list[Object] = []
    for term in terms or [{}]:
        # An empty term matches no node, so adding to it would widen it.
        for result in [term] if terms and _is_empty(term) else _narrow(term, selector, alternatives):
            if result not in narrowed:
                narrowed.append(result)
    if terms or narrowed != [{}]:
        pod.set(REQUIRED, narrowed, cause)


def prefer(pod: RayPod, term: Term, cause: Cause) -> None:
    preference = {"weight": _TOP_WEIGHT, "preference": {"matchExpressions": [each.to_json() for each in term]}}
    if preference not in (pod.get(PREFERRED) or ()):
        pod.swap(PREFERRED, None, preference, cause)


def release(pod: RayPod, unwanted: Callable[[Requirement], bool], cause: Cause) -> None:
    """Remove requirements from the required and preferred affinity."""
    if terms := pod.get(REQUIRED):
        pod.set(REQUIRED, selectors.without(terms, unwanted), cause)
    for preference in pod.get(PREFERRED) or ():
        if any(map(unwanted, selectors.term_of(preference.get("preference") or {}))):
            pod.swap(PREFERRED, preference, None, cause)


def _keys(terms: Sequence[Term]) -> set[str]:
    return {requirement.key for term in terms for requirement in term}


def _is_empty(term: Object) -> bool:
    return not (term.get("matchExpressions") or term.get("matchFields"))


def _narrow(term: Object, selector: Term, alternatives: Sequence[Term]) -> list[Object]:
    own = selector + selectors.term_of(term)
    possible = [alternative for alternative in alternatives if selectors.compatible(own, alternative)]
    if not possible:
        keys = _keys(alternatives)
        if not selectors.compatible(own, tuple(each for each in own if each.key in keys)):
            return [term]  # It contradicts itself already, as it does once an earlier pass has narrowed it.
    additions = [
        [requirement.to_json() for requirement in alternative if not (own and selectors.implies(own, requirement))]
        for alternative in possible or alternatives[:1]
    ]
    if not all(additions):
        return [term]
    return [term | {"matchExpressions": (term.get("matchExpressions") or []) + added} for added in additions]
