"""Adds what follows from holding an accelerator, or from holding none, whoever wrote the request.

Touches node affinity (to keep a pod to the allowed models), tolerations and NVIDIA_VISIBLE_DEVICES.
"""

from webhook.kube import selectors
from webhook.kube.devices import NVIDIA
from webhook.kube.fields import ENV, REQUIRED
from webhook.mutations import affinity
from webhook.mutations.accelerators import holding
from webhook.mutations.placement import tolerate
from webhook.mutations.pod import PodUnderEdit
from webhook.notes import Cause
from webhook.policy import candidates
from webhook.policy.plan import Plan
from webhook.rank import Rank
from webhook.record import PREFIX
from webhook.text import listed

_VISIBLE_DEVICES = ENV("NVIDIA_VISIBLE_DEVICES")
_OWN_MODEL_CAUSE = Cause("the pod selects an accelerator model")
_CATALOG_CAUSE = Cause("AcceleratorCatalog (tolerations)")


def apply(pod: PodUnderEdit, plan: Plan) -> None:
    """Keep a pod with an accelerator to the allowed models, and let the pod past the taints of those models' nodes."""
    catalog = plan.catalog
    has_own_affinity = "affinity" in pod.spec and not pod.changes_to(REQUIRED)
    if not (plan.allowed_models or catalog.tolerations or has_own_affinity):
        return
    holdings = holding.of_every(pod, catalog)
    resources = {resource for held in holdings for resource in held.resources}
    resources |= {NVIDIA for held in holdings if held.shares}
    for resource in sorted(resources) if not pod.problems else ():
        if plan.allowed_models:
            _keep_to_allowed(pod, plan, resource)
        _tolerate_own_model(pod, plan, resource)
    if not all(held.is_empty for held in holdings):
        for toleration in catalog.tolerations:
            tolerate(pod, toleration, _CATALOG_CAUSE)


def _tolerate_own_model(pod: PodUnderEdit, plan: Plan, resource: str) -> None:
    """Tolerate the usual taints of a model in the pod's own affinity, as Flyte writes one and leaves those out."""
    own = [] if pod.changes_to(REQUIRED) else list(map(selectors.term_of, pod.get(REQUIRED) or ()))
    for term in (term for term in own if any(map(plan.catalog.selects_accelerator, term))):
        selected = tuple(needed for needed in term if needed.operator == "In")
        for toleration in candidates.tolerations_for(plan.catalog, candidates.taint_of(resource), selected):
            tolerate(pod, toleration, _OWN_MODEL_CAUSE)


def warn_submitter(pod: PodUnderEdit, plan: Plan) -> None:
    """Warn of a submitter that keeps an accelerator, which the job pays for and never uses."""
    if not (pod.problems or holding.of_main(pod, plan.catalog).is_empty):
        fix = f"Set {PREFIX}submitter.accelerator: none, or the same in a policy."
        pod.warn(f"it holds an accelerator, which it does not use and which counts against the quota. {fix}")


def _keep_to_allowed(pod: PodUnderEdit, plan: Plan, resource: str) -> None:
    catalog, vendor = plan.catalog, resource.partition("/")[0]
    cause = Cause.joint(bound.cause for bound in plan.allowed_models)
    permitted = candidates.permitted(catalog, plan.allowed_models)
    rule = f"the pod holds {resource}, and {cause} leaves only {listed(model.name for model in permitted)}"
    if missing := [model.name for bound in plan.allowed_models for model in bound.models if model.is_missing]:
        rule += f", as the AcceleratorCatalog no longer has {listed(missing)}"
    models = [model for model in permitted if model.resource.partition("/")[0] == vendor]
    if not models:
        pod.refuse(f"{rule}. Remove it, or ask for an allowed model.")
        return
    own = affinity.required_terms(pod)
    forms = [candidates.any_form_of(catalog, model, own) for model in models]
    possible = [term for term in forms if affinity.admits(own, term)]
    if not possible:
        pod.refuse(f"{rule}: {affinity.contradiction(pod, candidates.merged(forms))}")
        return
    before = pod.get(REQUIRED)
    affinity.require(pod, candidates.merged(possible), cause)
    if pod.get(REQUIRED) is not before:
        for term in possible:
            for toleration in candidates.tolerations_for(catalog, models[0].resource, term):
                tolerate(pod, toleration, cause)


def hide_gpus(pod: PodUnderEdit, plan: Plan) -> None:
    """Hide the node's GPUs from a main container that holds none, as a CUDA image would otherwise see them all."""
    setting = plan.settings.get("hideGpus")
    if not (setting or pod.changes_to(_VISIBLE_DEVICES)):
        return
    if not holding.of_main(pod, plan.catalog).is_empty or (
        setting and not setting.value and setting.rank > Rank.RECORDED
    ):
        pod.withdraw(lambda field: field == _VISIBLE_DEVICES)
    elif setting and setting.value:
        pod.offer(_VISIBLE_DEVICES, setting, {"value": "void"})
