"""Resolves all that bears on where a pod runs: selectors, the accelerator, the allowed models, and `when`.

`when` is tested on the pod that the edits would give and not on the choice, so that a template and its pods agree.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from webhook.hardware import claims, conditions, holding
from webhook.hardware.choose import choose
from webhook.hardware.facts import Edit, Facts, Grant, key_edits
from webhook.hardware.placement import admits
from webhook.kinds.told import ACCELERATORS
from webhook.kube import quantity, selectors
from webhook.kube.fields import ANNOTATIONS, LIMITS, NODE_SELECTOR, REQUESTS, REQUIRED, TOLERATIONS, Field
from webhook.kube.pods import NVIDIA, TPU, vendor_of
from webhook.kube.selectors import Requirement, Term
from webhook.notes import Cause, Notes
from webhook.policy import candidates
from webhook.policy.models import Model
from webhook.policy.plan import Plan
from webhook.policy.platforms import INSTANCE_TYPE_LABELS, TPU_TOPOLOGY_LABEL
from webhook.policy.settings import ANY, CHOICE, COUNT, Choice, Member, Setting
from webhook.rank import Rank

_OWN_MODEL_CAUSE = Cause("the pod selects an accelerator model")
_CATALOG_CAUSE = Cause("AcceleratorCatalog (tolerations)")


@dataclass(slots=True)
class Resolution:
    """The edits for a pod, and the plan for its other settings now that its accelerator is known."""

    edits: list[Edit]
    grant: Grant | None
    plan: Plan
    notes: Notes
    missed_entries: Callable[[], dict[Cause, str]]


def resolve(facts: Facts, plan: Plan, *, keeps_accelerator: bool) -> Resolution:
    """Decide on a pod's hardware and placement. The plan must be `without_overruled_selectors`.

    `keeps_accelerator` says that an earlier pass has chosen the accelerator, and that this choice stands.
    """
    shares = _policy_shares(plan)
    resolution = _resolve(facts, plan, shares, keeps_accelerator)
    # A `when` entry may itself give a share, which then bears on the accelerator and on `when`.
    for _ in plan.conditions:
        earlier, shares = shares, shares | _policy_shares(resolution.plan)
        if shares == earlier:
            break
        resolution = _resolve(facts, plan, shares, keeps_accelerator)
    return resolution


def _resolve(facts: Facts, plan: Plan, shares: dict[Field, Setting], keeps_accelerator: bool) -> Resolution:
    notes = Notes()
    edits = _placement_edits(facts, plan)
    if shares:
        edits = _share_edits(facts, shares) + edits
    grant = None
    if (CHOICE in plan.settings or COUNT in plan.settings) and not keeps_accelerator:
        grant = choose(facts.after(edits), plan, notes)
    if grant and not notes.problems and facts.pod.pod_set.fixes_sizes:
        grant, notes = _unless_framework_objects(facts, facts.after(edits + grant.edits), plan, grant, notes)
    if grant:
        edits += grant.edits
    if plan.allowed_models or plan.catalog.tolerations or facts.placement.required:
        edits += _edits_for_what_is_held(facts.after(edits), plan, is_refused=bool(notes.problems))
    missed: Callable[[], dict[Cause, str]] = dict
    if plan.depends_on_accelerators:
        given = facts.after(edits)
        refined = without_overruled_selectors(given, conditions.plan_for(given, plan))
        missed = partial(conditions.why_missed, given, plan)
        # A `when` entry's selector competes with the pod's own value, and not with the setting that the entry beats.
        for field, setting in refined.fields(NODE_SELECTOR):
            if setting != plan.settings.get(field) and field in given.causes and not facts.cause_of(field):
                edits.append((field, facts.pod.get(field), setting.cause))
        edits += _placement_edits(facts, refined)
        plan = refined
    return Resolution(edits, grant if grant and grant.is_known else None, plan, notes, missed)


def _placement_edits(facts: Facts, plan: Plan) -> list[Edit]:
    edits: list[Edit] = []
    for field, setting in plan.fields(NODE_SELECTOR):
        if setting.rank > facts.pod.writer(field):
            edits.append((field, setting.value, setting.cause))
    if plan.tolerations:
        for cause, entries in groupby(plan.tolerations, key=lambda entry: entry[1]):
            edits.append((TOLERATIONS, [toleration for toleration, _ in entries], cause))
    return edits


def _policy_shares(plan: Plan) -> dict[Field, Setting]:
    """Return the `annotations` and `devices` that give an accelerator, unless a stronger source asks for none."""
    if not plan.fields_by_kind:
        return {}
    count = plan.settings.get(COUNT)
    return {
        field: setting
        for field, setting in plan.fields(ANNOTATIONS) + plan.fields(LIMITS)
        if holding.is_held_by(field) and not (count and count.value == 0 and count.rank > setting.rank)
    }


def _share_edits(facts: Facts, shares: dict[Field, Setting]) -> list[Edit]:
    edits: list[Edit] = []
    for field, setting in shares.items():
        fields = (REQUESTS(field.key), field) if field.kind is LIMITS else (field,)
        if setting.rank > max(map(facts.pod.writer, fields)):
            edits += key_edits(field.key, str(setting.value), setting.cause)
    return edits


def _unless_framework_objects(
    facts: Facts, given: Facts, plan: Plan, grant: Grant, notes: Notes
) -> tuple[Grant | None, Notes]:
    """Drop a grant and its notes if the framework could not run with that number of accelerators."""
    pod_set, number = facts.pod.pod_set, given.held.number
    if number == holding.of_pod_set(pod_set, plan).number:
        return grant, notes
    told = pod_set.told(ACCELERATORS, given.values[LIMITS])
    objection = next((one for one in told if not one.least <= number * quantity.UNIT <= one.most), None)
    if objection is None:
        return grant, notes
    settings = (plan.settings[key] for key in (COUNT, CHOICE) if key in plan.settings)
    strongest, said = max(settings, key=lambda setting: setting.rank), Notes()
    if not strongest.stands_against(objection, f"{number} accelerator{'s' * (number != 1)}", said):
        return None, said
    said.add(notes)
    return grant, said


def _edits_for_what_is_held(facts: Facts, plan: Plan, *, is_refused: bool) -> list[Edit]:
    """Keep a pod to the allowed models and let it past their nodes' taints, whoever asked for its accelerators."""
    edits: list[Edit] = []
    if not is_refused:
        for resource in resources_held(facts):
            narrowing = _kept_to_allowed(facts, plan, resource) if plan.allowed_models else []
            facts = facts.after(narrowing)
            edits += narrowing + _tolerating_own_model(facts, resource)
    if plan.catalog.tolerations and not all(held.is_empty for held in facts.held_by_each):
        edits.append((TOLERATIONS, plan.catalog.tolerations, _CATALOG_CAUSE))
    return edits


def resources_held(facts: Facts) -> list[str]:
    """Name the accelerator resources of all containers. A share counts as one of NVIDIA's GPUs."""
    holdings = facts.held_by_each
    resources = {resource for held in holdings for resource in held.resources}
    resources.update(request.resource for request in claims.of_pod(facts.pod.arrived_spec, facts.inventory))
    resources.update(request.resource for held in holdings for request in held.claimed)
    return sorted(resources | {NVIDIA for held in holdings if held.shares})


def possible_models(facts: Facts, models: Iterable[Model]) -> list[Model]:
    """Return those of some models that any container of a pod may get. A flavor that Kueue chose narrows nothing."""
    return facts.left_for(resources_held(facts), models)


def allowed_forms(facts: Facts, plan: Plan, resource: str) -> dict[Model, Term]:
    """Return the labels of the nodes of each allowed model that is by a resource's vendor."""
    vendor, own = vendor_of(resource), facts.placement.terms
    models = candidates.permitted(plan.catalog, plan.allowed_models)
    of_vendor = (model for model in models if vendor_of(model.resource) == vendor)
    return {model: candidates.any_form_of(plan.catalog, model, own) for model in of_vendor}


def _kept_to_allowed(facts: Facts, plan: Plan, resource: str) -> list[Edit]:
    """Narrow the pod's affinity. If that leaves no allowed model, the pod stays as it is and fails verification."""
    forms, own = allowed_forms(facts, plan, resource), facts.terms
    models = [model for model, term in forms.items() if admits(own, term)]
    possible = [forms[model] for model in models]
    if not possible:
        return []
    if REQUIRED.same(facts.placement.required, facts.placement.required_with(candidates.merged(possible))):
        return []
    required = facts.required_with(candidates.merged(possible), models)
    cause, taint = Cause.joint(bound.cause for bound in plan.allowed_models), next(iter(forms)).resource
    tolerations = [one for term in possible for one in candidates.tolerations_for(plan.catalog, taint, term)]
    return [(REQUIRED, required, cause), (TOLERATIONS, tolerations, cause)]


def _tolerating_own_model(facts: Facts, resource: str) -> list[Edit]:
    """Tolerate the usual taints of a model in the author's affinity, as Flyte writes one and leaves those out."""
    if facts.cause_of(REQUIRED):
        return []
    edits: list[Edit] = []
    for term in map(selectors.term_of, facts.placement.required or ()):
        if any(map(facts.catalog.selects_accelerator, term)):
            selected = tuple(needed for needed in term if needed.operator == "In")
            tolerations = candidates.tolerations_for(facts.catalog, candidates.taint_of(resource), selected)
            edits.append((TOLERATIONS, tolerations, _OWN_MODEL_CAUSE))
    return edits


def without_overruled_selectors(facts: Facts, plan: Plan) -> Plan:
    """Drop each nodeSelector setting that a stronger source contradicts.

    Such a selector would get the pod refused, or keep the pod Pending, for a value that the author never wrote.
    """
    overruled = {
        field
        for field, setting in plan.fields(NODE_SELECTOR)
        if _is_overruled(facts, plan, setting, Requirement(field.key, "In", (setting.value,)))
    }
    return plan.without(overruled) if overruled else plan


def _is_overruled(facts: Facts, plan: Plan, setting: Setting, requirement: Requirement) -> bool:
    own = [selectors.term_of(term) for term in facts.placement.required or () if term]
    if own and setting.rank < Rank.AUTHOR and not admits(own, (requirement,)):
        return True
    avoided = plan.settings.get(Member(REQUIRED, requirement.key))
    if avoided and avoided.rank > setting.rank and setting.value in avoided.value[requirement.key]:
        return True
    choice = plan.settings.get(CHOICE)
    if choice is None or choice.rank <= setting.rank:
        return False
    if requirement.key in INSTANCE_TYPE_LABELS and (models := plan.catalog.implied_by(requirement)):
        return bool(choice.value.models) and models.isdisjoint(model.base for model in choice.value.models)
    if not plan.catalog.selects_accelerator(requirement):
        return False
    return choice.value == ANY or not _suits(plan, choice.value, requirement)


def _suits(plan: Plan, choice: Choice, requirement: Requirement) -> bool:
    """Whether a selector for some accelerator leaves a node that has the chosen hardware."""
    try:
        found = candidates.candidates_for(plan.catalog, choice, plan.allowed_models, None).candidates
    except candidates.NoCandidateError:
        return True  # The choice is refused whatever the selector says.
    if requirement.key == TPU_TOPOLOGY_LABEL:
        return found[0].resource == TPU and choice.partition in (None, *requirement.values)
    own: list[Term] = [(requirement,)]
    needs_one_form = choice.memory or choice.partition or choice.share
    terms = [fit.term if needs_one_form else candidates.any_form_of(plan.catalog, fit.model, own) for fit in found]
    keys = plan.catalog.platform.slice_labels.union(needed.key for term in terms for needed in term)
    return requirement.key in keys and any(admits(own, term) for term in terms)
