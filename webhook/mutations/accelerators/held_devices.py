"""Adds what follows from holding an accelerator, or from holding none, whoever wrote the request.

Touches node affinity (to keep a pod to the allowed models), tolerations and NVIDIA_VISIBLE_DEVICES.
"""

from webhook.kube.fields import ENV, REQUIRED
from webhook.mutations import affinity
from webhook.mutations.accelerators import holding
from webhook.mutations.placement import tolerate
from webhook.mutations.pod import PodUnderEdit
from webhook.notes import Cause
from webhook.policy import candidates
from webhook.policy.catalog import NVIDIA
from webhook.policy.plan import Plan
from webhook.rank import Rank
from webhook.text import listed

_VISIBLE_DEVICES = ENV("NVIDIA_VISIBLE_DEVICES")
_CATALOG_CAUSE = Cause("AcceleratorCatalog (tolerations)")


def apply(pod: PodUnderEdit, plan: Plan) -> None:
    """Keep a pod with an accelerator to the allowed models, and give the pod the catalog's tolerations."""
    catalog = plan.catalog
    holdings = holding.of_every(pod, catalog) if plan.allowed_models or catalog.tolerations else []
    if plan.allowed_models and not pod.problems:
        resources = {resource for held in holdings for resource in held.resources}
        for resource in sorted(resources | {NVIDIA for held in holdings if held.shares}):
            _keep_to_allowed(pod, plan, resource)
    if not all(held.is_empty for held in holdings):
        for toleration in catalog.tolerations:
            tolerate(pod, toleration, _CATALOG_CAUSE)


def _keep_to_allowed(pod: PodUnderEdit, plan: Plan, resource: str) -> None:
    catalog, vendor = plan.catalog, resource.partition("/")[0]
    cause = Cause.joint(bound.cause for bound in plan.allowed_models)
    permitted = candidates.permitted(catalog, plan.allowed_models)
    rule = f"the pod holds {resource}, and {cause} leaves only {listed(model.name for model in permitted)}"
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
