"""Where a pod may run: its nodeSelector and its required node affinity, as one value."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from webhook.kube import selectors
from webhook.kube.draft import Draft
from webhook.kube.fields import NODE_SELECTOR, REQUIRED
from webhook.kube.normal_form import distinct
from webhook.kube.objects import Object
from webhook.kube.selectors import Term
from webhook.policy import candidates


@dataclass(slots=True)
class Placement:
    """A pod's nodeSelector and its required node selector terms, as the pod spells them."""

    selector: Object
    required: list[Object] | None

    @classmethod
    def of(cls, pod: Draft) -> "Placement":
        return cls(pod.value(NODE_SELECTOR) or {}, pod.value(REQUIRED.kind))

    @property
    def terms(self) -> list[Term]:
        """The selector joined with each required term. A node suits if it meets any of these."""
        selector = selectors.term_of_labels(self.selector) if self.selector else ()
        if not self.required:
            return [selector]
        return [selector + selectors.term_of(term) for term in self.required if not _is_empty(term)] or [selector]

    def without_selectors(self, keys: Collection[str]) -> "Placement":
        return Placement({key: value for key, value in self.selector.items() if key not in keys}, self.required)

    def required_with(self, alternatives: Sequence[Term]) -> list[Object] | None:
        """Return the required terms with the alternatives ANDed in: one term for each pair that can hold."""
        if not (self.selector or self.required):
            return [{"matchExpressions": [needed.to_json() for needed in term]} for term in alternatives]
        selector = selectors.term_of_labels(self.selector)
        narrowed: list[Object] = []
        for term in self.required or [{}]:
            if self.required and _is_empty(term):
                narrowed.append(term)  # An empty term matches no node, so adding to it would widen it.
            else:
                narrowed += _narrow(term, selector, alternatives)
        narrowed = distinct(narrowed)
        return narrowed if self.required or narrowed != [{}] else self.required


def admits(own: Sequence[Term], wanted: Term) -> bool:
    return any(selectors.compatible(term, wanted) for term in own)


def is_within(terms: list[Term], forms: list[Term]) -> bool:
    """Whether each node that meets one of a pod's terms has the labels of one of some models."""
    merged = candidates.merged(forms)
    return all(any(all(selectors.implies(term, needed) for needed in form) for form in merged) for term in terms)


def keys_in(terms: Sequence[Term]) -> set[str]:
    return {requirement.key for term in terms for requirement in term}


def preference_for(term: Term) -> Object:
    return {"weight": 100, "preference": {"matchExpressions": [needed.to_json() for needed in term]}}


def _is_empty(term: Object) -> bool:
    return not (term.get("matchExpressions") or term.get("matchFields"))


def _narrow(term: Object, selector: Term, alternatives: Sequence[Term]) -> list[Object]:
    own = selector + selectors.term_of(term)
    possible = [alternative for alternative in alternatives if selectors.compatible(own, alternative)]
    if not possible:
        keys = keys_in(alternatives)
        if not selectors.compatible(own, tuple(needed for needed in own if needed.key in keys)):
            return [term]  # It contradicts itself already, as it does once an earlier pass has narrowed it.
    additions = [
        [requirement.to_json() for requirement in alternative if not (own and selectors.implies(own, requirement))]
        for alternative in possible or alternatives[:1]
    ]
    if not all(additions):
        return [term]
    return [term | {"matchExpressions": (term.get("matchExpressions") or []) + added} for added in additions]
