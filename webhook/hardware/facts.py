"""What goes into the choice of hardware, `Facts`, and what comes out of it, a `Grant` with its edits."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from webhook.hardware.claims import Inventory
from webhook.hardware.holding import Holding, for_other_containers
from webhook.hardware.placement import Placement, admits, keys_in, preference_for
from webhook.kinds.pod_sets import PodSet
from webhook.kube import selectors
from webhook.kube.fields import (
    ANNOTATIONS,
    LIMITS,
    NODE_SELECTOR,
    PREFERRED,
    REQUESTS,
    REQUIRED,
    TOLERATIONS,
    Field,
    FieldKind,
)
from webhook.kube.objects import Json, Object
from webhook.kube.pods import NVIDIA, containers_in, vendor_of
from webhook.kube.selectors import Requirement, Term
from webhook.notes import Cause
from webhook.policy import candidates
from webhook.policy.candidates import Candidate, NoCandidateError
from webhook.policy.catalog import Catalog
from webhook.policy.models import Model
from webhook.policy.platforms import INSTANCE_TYPE_LABELS, PRODUCT_LABEL, accelerator_labels
from webhook.policy.sharing import is_annotation
from webhook.rank import Rank
from webhook.record import kueue
from webhook.text import listed

# A field, its new value and the cause. For tolerations and preferences, the value lists the members to add.
Edit = tuple[Field, Json, Cause]


class Without(NamedTuple):
    """The value of an edit that takes members out of the tolerations or the preferences."""

    members: list[Object]


class Reading(Protocol):
    """The questions that only some choices put to the pod as it was read."""

    pod_set: PodSet
    main: Object
    arrived_spec: Object
    is_queued: bool

    def value(self, kind: FieldKind) -> Json: ...
    def get(self, field: Field) -> Json: ...
    def writer(self, field: Field) -> Rank: ...
    def cause_of(self, *fields: Field) -> Cause | None: ...
    def may_be_kueues(self, entry: kueue.Entry) -> bool: ...
    def declines_gpus(self) -> bool: ...
    def names_model_to_framework(self) -> bool: ...


@dataclass(slots=True)
class Facts:
    """What a pod holds and where it may run."""

    pod: Reading
    inventory: Inventory
    catalog: Catalog
    # The main container's requests and limits, and the pod's annotations.
    values: Mapping[FieldKind, Object]
    held: Holding
    placement: Placement
    # Why each field that an edit has changed differs from the pod's.
    causes: Mapping[Field, Cause]

    @classmethod
    def of(cls, pod: Reading, inventory: Inventory) -> "Facts":
        values = {kind: pod.value(kind) or {} for kind in (REQUESTS, LIMITS, ANNOTATIONS)}
        placement = Placement(pod.value(NODE_SELECTOR) or {}, pod.value(REQUIRED.kind))
        return cls(pod, inventory, inventory.catalog, values, _held_in(values, pod, inventory), placement, {})

    def after(self, edits: Sequence[Edit]) -> "Facts":
        """Return the facts of the pod that some edits would give."""
        if not edits:
            return self
        values = {kind: dict(entries) for kind, entries in self.values.items()}
        values[NODE_SELECTOR], required = dict(self.placement.selector), self.placement.required
        causes = dict(self.causes)
        for field, value, cause in edits:
            if field == REQUIRED and not field.same(required, value):
                required, causes[field] = value, cause
            elif field.kind in values and not field.same(values[field.kind].get(field.key), value):
                values[field.kind][field.key], causes[field] = value, cause
        selector = {key: value for key, value in values.pop(NODE_SELECTOR).items() if value is not None}
        held = _held_in(values, self.pod, self.inventory)
        return Facts(self.pod, self.inventory, self.catalog, values, held, Placement(selector, required), causes)

    def cause_of(self, *fields: Field) -> Cause | None:
        """Return why the first of some fields has a value of raypolicy's, from this pass or an earlier one."""
        return next(filter(None, (self.causes.get(field) or self.pod.cause_of(field) for field in fields)), None)

    @property
    def held_by_each(self) -> list[Holding]:
        annotations, spec = for_other_containers(self.values[ANNOTATIONS]), self.pod.arrived_spec
        return [
            self.held if container is self.pod.main else Holding.of(container, annotations, spec, self.inventory)
            for container in containers_in(spec)
        ]

    @property
    def terms(self) -> list[Term]:
        """The pod's terms, with the labels of the model that an instance type or a claim's selector stands for."""
        return self._completed(self.placement.terms)

    @property
    def chosen_terms(self) -> list[Term]:
        """The pod's terms that a node could meet. A flavor's selector is left out, as Kueue has counted by then."""
        fields = (field for field in map(NODE_SELECTOR, self.placement.selector) if field not in self.causes)
        of_flavor = {field.key for field in fields if self.pod.writer(field) is Rank.KUEUE}
        found = []
        for term in filter(_can_hold, self._completed(self.placement.without_selectors(of_flavor).terms)):
            # Another platform's label for a model tells which it is, but is not certain enough to refuse a pod by.
            found += list(filter(_can_hold, _with_models(term, self.catalog, accelerator_labels()))) or [term]
        return found

    @property
    def _claimed_products(self) -> Term:
        named = [request.products for request in self.held.claimed]
        return (Requirement(PRODUCT_LABEL, "In", sum(named, ())),) if named and all(named) else ()

    def _completed(self, terms: list[Term]) -> list[Term]:
        if products := self._claimed_products:
            claimed = _with_models(products, self.catalog, [PRODUCT_LABEL])
            terms = [term + more for term in terms for more in claimed]
        if not any(terms):
            return terms
        return [one for term in terms for one in _with_models(term, self.catalog, INSTANCE_TYPE_LABELS)]

    def contradiction(self, alternatives: Sequence[Term], on_keys: set[str] | None = None) -> str:
        """Word why the pod's placement leaves none of the alternatives, who wrote that placement, and the way out."""
        keys = on_keys or keys_in(alternatives).union(INSTANCE_TYPE_LABELS)
        terms = (selectors.describe(needed for needed in term if needed.key in keys) for term in self.placement.terms)
        ours, theirs = " or ".join(map(selectors.describe, alternatives)), " or ".join(dict.fromkeys(terms))
        if self._claimed_products and any(admits(self.placement.terms, term) for term in alternatives):
            products = listed(self._claimed_products[0].values)
            return f"it needs {ours}, but the pod's resource claim selects {products}. Make them agree."
        entries = [kueue.Entry(kueue.SELECTOR, *item) for item in self.placement.selector.items() if item[0] in keys]
        if any(map(self.pod.may_be_kueues, entries)):
            return (
                f"it needs {ours}, but Kueue has admitted it with a nodeSelector that needs {theirs}. To have Kueue "
                "choose another flavor, apply the workload's edited manifest, or create the workload again."
            )
        if cause := self.cause_of(*(NODE_SELECTOR(entry.key) for entry in entries)):
            return f"it needs {ours}, but {cause} needs {theirs}. Ask for what that allows."
        return f"it needs {ours}, but the pod's own nodeSelector or affinity needs {theirs}. Remove one of them."

    def may_get(self, models: Iterable[Model]) -> list[Model]:
        """Return those of some models that the main container's accelerators may turn out to be."""
        held = self.held
        resources = [*held.resources, *(one.resource for one in held.claimed), *([NVIDIA] if held.shares else [])]
        return self.left_for(resources, models)

    def left_for(self, resources: Iterable[str], models: Iterable[Model]) -> list[Model]:
        """Return those of some models that are by the vendor of a resource, and that the chosen terms leave."""
        vendors, own = set(map(vendor_of, resources)), self.chosen_terms
        known = (model for model in models if model.labels and vendor_of(model.resource) in vendors)
        return [model for model in known if admits(own, candidates.any_form_of(self.catalog, model, own))]

    def possible(self, found: Iterable[Candidate]) -> tuple[Candidate, ...]:
        """Return the candidates that the pod's placement leaves a node for."""
        own = self.terms
        return tuple(fit for fit in found if any(selectors.compatible(term, fit.term) for term in own))

    def require_possible(self, found: Sequence[Candidate]) -> tuple[Candidate, ...]:
        """Return the possible candidates, or raise an error that names both sides."""
        if left := self.possible(found):
            return left
        raise NoCandidateError(self.contradiction(candidates.merged(fit.term for fit in found)))

    def kept_to(self, found: Sequence[Candidate], cause: Cause) -> list[Edit]:
        """Return the edits that require a node for some candidate, prefer the first, and tolerate their taints."""
        alternatives = candidates.merged(fit.term for fit in found) if len(found) > 1 else [found[0].term]
        if self.catalog.platform.needs_selector:
            edits = self._selecting(found[0], cause)
        else:
            edits = [(REQUIRED, self.required_with(alternatives, [fit.model for fit in found]), cause)]
        if len(found) > 1:
            first = tuple(needed for needed in found[0].term if needed.operator == "In")
            edits.append((PREFERRED, [preference_for(first)], cause))
        edits.append((TOLERATIONS, [toleration for fit in found for toleration in fit.tolerations], cause))
        return edits

    def required_with(self, alternatives: Sequence[Term], models: Sequence[Model]) -> list[Object] | None:
        """Return the required terms that keep the pod to some models, in a form that Kueue can read too."""
        guards = self._off_other_flavors(models)
        return self.placement.required_with([term + guards for term in alternatives] if guards else alternatives)

    def _off_other_flavors(self, models: Sequence[Model]) -> Term:
        """Leave out a label that the pod selects by itself, as its author knows more than the nodes have shown."""
        if not (self.pod.is_queued and self.catalog.found.flavor_labels):
            return ()
        own = {needed.key for term in self.placement.terms for needed in term if needed.operator == "In"}
        return tuple(guard for guard in self.catalog.off_other_flavors(models) if guard.key not in own)

    def _selecting(self, fit: Candidate, cause: Cause) -> list[Edit]:
        """Return the edits that put a candidate in the nodeSelector. Affinity is added only where it is needed."""
        edits: list[Edit] = []
        guards = self._off_other_flavors([fit.model])
        for needed in fit.term:
            if needed.operator == "In":
                fits = (one for one in needed.values if admits(self.terms, (needed._replace(values=(one,)),)))
                edits.append((NODE_SELECTOR(needed.key), next(fits, needed.values[0]), cause))
            elif self.catalog.sharing.is_known:
                guards += (needed,)
        return [*edits, (REQUIRED, self.placement.required_with([guards]), cause)] if guards else edits


def _held_in(values: Mapping[FieldKind, Object], pod: Reading, inventory: Inventory) -> Holding:
    requests, limits, annotations = values[REQUESTS], values[LIMITS], values[ANNOTATIONS]
    return Holding.of_values(requests, limits, annotations, pod.main, pod.arrived_spec, inventory)


def _with_models(term: Term, catalog: Catalog, keys: Collection[str]) -> list[Term]:
    """Return a term once for each model that it implies by one of `keys`, with this platform's labels for the model.

    A pod that selects an instance type, or a model by another platform's label, has chosen that model.
    """
    others = (needed for needed in term if needed.key in keys and needed.key != catalog.platform.selecting_label)
    implied = list(filter(None, map(catalog.implied_by, others)))
    models = sorted(set.intersection(*implied), key=lambda model: model.name) if implied else []
    if not models or not all(model.labels for model in models):
        return [term]
    return [term + candidates.any_form_of(catalog, model, [term]) for model in models]


def _can_hold(term: Term) -> bool:
    return selectors.compatible(term, term)


def key_edits(key: str, value: str | None, cause: Cause) -> list[Edit]:
    """Return the edits for an annotation, or for both the request and the limit of a resource. None removes it."""
    if is_annotation(key):
        return [(ANNOTATIONS(key), value, cause)]
    return [(REQUESTS(key), value, cause), (LIMITS(key), value, cause)]


@dataclass(slots=True)
class Grant:
    """The accelerators that raypolicy chose for a pod, and the edits that give them."""

    edits: list[Edit]
    cause: Cause
    rank: Rank
    # The models that the pod may get: None for any model, and empty for no accelerator.
    models: tuple[Model, ...] | None = None
    gpu_bytes: int | None = None
    # False if the pod is only placed, beside a share whose size raypolicy cannot read.
    is_known: bool = True

    @property
    def type_name(self) -> str | None:
        """The name by which a framework knows the accelerator, if all the models have the same one."""
        types = {model.ray_type for model in self.models or ()}
        return types.pop() if len(types) == 1 else None

    @property
    def neuron_cores(self) -> int | None:
        """The cores of one Neuron device, by the smallest of the models."""
        if not self.models or not self.models[0].neuron_cores:
            return None
        return min(model.neuron_cores or 0 for model in self.models) or None

    def rules_out(self, authors_type: str) -> bool:
        """Whether the grant replaces an accelerator type that the pod's author gave the framework."""
        if self.models is None or self.rank < Rank.AUTHOR:
            return False
        return not any(authors_type in (model.ray_type, model.name, *model.aliases) for model in self.models)
