"""Finds the ways in which a pod's author has chosen hardware, or has chosen none."""

from dataclasses import replace

from webhook.hardware.facts import Facts, Reading
from webhook.hardware.holding import Holding, field_of
from webhook.kube.fields import NODE_SELECTOR
from webhook.kube.pods import NVIDIA, TPU
from webhook.kube.selectors import Requirement, Term
from webhook.notes import Notes
from webhook.policy import candidates
from webhook.policy.candidates import Candidate, NoCandidateError
from webhook.policy.catalog import Catalog
from webhook.policy.models import Model
from webhook.policy.plan import Plan
from webhook.policy.platforms import INSTANCE_TYPE_LABELS, TPU_MODEL_LABEL, TPU_TOPOLOGY_LABEL, accelerator_labels
from webhook.policy.settings import ANY, Setting
from webhook.rank import Rank

# Labels whose value fixes the machine, and with it the GPU.
_MACHINE_LABELS = """
    kubernetes.io/hostname node.kubernetes.io/instance-type beta.kubernetes.io/instance-type
    karpenter.sh/nodepool karpenter.sh/provisioner-name karpenter.k8s.aws/instance-family
    eks.amazonaws.com/instance-family eks.amazonaws.com/nodegroup alpha.eksctl.io/nodegroup-name
    cloud.google.com/gke-nodepool cloud.google.com/machine-family cloud.google.com/compute-class
    agentpool kubernetes.azure.com/agentpool
    karpenter.azure.com/sku-name karpenter.azure.com/sku-family karpenter.azure.com/sku-series
""".split()  # noqa: SIM905


def without_overruled_defaults(
    facts: Facts, choice: Setting | None, count: Setting | None
) -> tuple[Setting | None, Setting | None]:
    """Return the choice of hardware and the count, less each default for which the pod has an answer of its own."""
    if (choice is None or choice.rank > Rank.AUTHOR) and (count is None or count.rank > Rank.AUTHOR):
        return (choice if choice and choice.value != ANY else None), count
    # A policy's share goes with the same policy's default.
    shares = {key: value for key, value in facts.held.shares.items() if not facts.cause_of(field_of(key))}
    held, pod = replace(facts.held, shares=shares), facts.pod
    is_for_cpus = wants_none(held, pod)
    if count and count.rank < Rank.AUTHOR:
        is_for_gpus = count.value == 0 and _names_model(facts)
        count = None if not held.is_empty or is_for_cpus or is_for_gpus else count
    if choice and choice.rank < Rank.AUTHOR and choice.value.share:
        if not held.is_empty or is_for_cpus:
            choice = None
        elif _names_model(facts):
            choice = choice._replace(value=choice.value._replace(models=()))
    elif choice and choice.rank < Rank.AUTHOR:
        usual = {model.resource for model in choice.value.models} or {NVIDIA}
        if (
            held.has_uncounted
            or (is_for_cpus and not count)
            or not usual.issuperset(held.resources)
            or _names_model(facts)
            or (held.resources and _names_machine(facts))
            or pod.names_model_to_framework()
        ):
            choice = None
    return (choice if choice and choice.value != ANY else None), count


def wants_none(held: Holding, pod: Reading) -> bool:
    """Whether a pod's author has said that it has no accelerator: by a limit of 0, or to its framework."""
    return not held.resources and (bool(held.counts) or pod.declines_gpus())


def candidates_that_suit(
    facts: Facts, plan: Plan, source: Setting, choice: Setting | None, held: str | None, notes: Notes
) -> tuple[Candidate, ...]:
    """Find the candidates for a choice, less the models that the pod's own placement rules out."""
    found, passed_over = candidates.candidates_for(
        plan.catalog, choice.value if choice else ANY, plan.allowed_models, held
    )
    for reason in passed_over:
        notes.warnings.append(source.note(f"{reason}, so it is left out."))
    if plan.catalog.platform.needs_selector and len(found) > 1:
        found = (facts.possible(found) or found)[:1]
        if choice and len(choice.value.models) > 1:
            said = f"platform {plan.catalog.platform.name} takes one model, so it gets {found[0].model.name}."
            notes.warnings.append(source.note(said))
    own = facts.placement.terms
    if not any(own):
        return found
    others = {
        candidate.model: [other_hardware(term, plan.catalog, candidate.model) for term in own] for candidate in found
    }
    suiting = tuple(candidate for candidate in found if not all(others[candidate.model]))
    if not suiting:
        theirs = {requirement.key for requirement in others[found[0].model] if requirement}
        raise NoCandidateError(facts.contradiction(candidates.merged(fit.term for fit in found), theirs))
    return suiting


def other_hardware(term: Term, catalog: Catalog, model: Model) -> Requirement | None:
    """Return a requirement for another accelerator than the model, on a label that the model's labels leave open."""
    own_keys = {requirement.key for requirement in model.labels} | catalog.platform.slice_labels
    for requirement in term:
        if requirement.key in own_keys and model.resource != TPU:
            continue
        if requirement.key in (TPU_MODEL_LABEL, TPU_TOPOLOGY_LABEL):
            is_other = model.resource != TPU and requirement.needs_label
        elif not catalog.selects_accelerator(requirement):
            is_other = False
        elif requirement.operator == "In" and all(map(catalog.knows, requirement.values)):
            named = catalog.find_all(requirement.values)
            is_other = all((other.ray_type or other.name) != (model.ray_type or model.name) for other in named)
        else:
            is_other = not model.is_gpu and requirement.key in accelerator_labels()
        if is_other:
            return requirement
    return None


def _names_model(facts: Facts) -> bool:
    """Whether the pod selects a model, or its author an instance type that has one."""
    for needed in (needed for term in facts.placement.terms for needed in term):
        if needed.key not in INSTANCE_TYPE_LABELS:
            if facts.catalog.selects_accelerator(needed):
                return True
        elif facts.catalog.implied_by(needed) and not facts.cause_of(NODE_SELECTOR(needed.key)):
            return True
    return False


def _names_machine(facts: Facts) -> bool:
    """Whether the author selects a machine. A pool that a policy selects goes with that policy's model."""
    keys = {needed.key for term in facts.placement.terms for needed in term if needed.operator == "In"}
    return any(not facts.cause_of(NODE_SELECTOR(key)) for key in keys.intersection(_MACHINE_LABELS))
