"""Checks on the final pod: the policies' bounds, and what the API server would refuse with less of an explanation."""

from collections.abc import Callable
from functools import partial

from webhook.kube import quantity
from webhook.kube.objects import Object, dig
from webhook.mutations import devices, identity, shm
from webhook.mutations.pod import RayPod, amount_in, ceiling_in
from webhook.policy.catalog import Catalog
from webhook.policy.plan import Plan
from webhook.policy.rules import Cap
from webhook.policy.settings import RESOURCES
from webhook.ray.targets import HEAD
from webhook.text import listed

_KUBERAY_HEAD_SIDECARS = ("autoscaler", "ray-job-submitter")
_KUBERAY_WORKER_INIT = "wait-gcs-ready"


def check(pod: RayPod, plan: Plan) -> None:
    _check_own_resources(pod)
    if pod.spec.get("resources"):
        _check_pod_level_resources(pod)
    for cap in plan.caps:
        _check_cap(pod, plan, cap)
    if plan.allowed_accounts:
        _check_account(pod, plan)


def total_requested(spec: Object, name: str) -> int:
    return _total(spec, partial(_requested, name=name))


def total_accelerators(spec: Object, catalog: Catalog) -> int:
    """In thousandths, like every other amount."""
    return _total(spec, lambda container: sum(devices.counted(container, catalog).values())) * quantity.UNIT


def _total(spec: Object, measure: Callable[[Object], int | None]) -> int:
    """A pod's size as the scheduler counts it: init containers run alone, unless they are sidecars."""
    sidecars = peak = 0
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars += measure(container) or 0
        else:
            peak = max(peak, sidecars + (measure(container) or 0))
    return max(peak, sidecars + sum(measure(container) or 0 for container in spec.get("containers") or ()))


def _requested(container: Object, name: str) -> int | None:
    request = amount_in(container.get("resources"), "requests", name)
    return amount_in(container.get("resources"), "limits", name) if request is None else request


def _check_own_resources(pod: RayPod) -> None:
    resources = pod.container.get("resources") or {}
    requests, limits = resources.get("requests") or {}, resources.get("limits") or {}
    for name in RESOURCES.values():
        request, limit = requests.get(name), limits.get(name)
        if request != limit and limit is not None and (quantity.parse_or_none(request) or 0) > quantity.parse(limit):
            pod.problems.append(
                f"the Ray container's {name} limit {limit} is below its request {request}. Raise the limit."
            )
        for value in (request, limit) if name != "cpu" else ():
            if value and (warning := quantity.millibyte_warning(value)):
                pod.warnings.append(f"the Ray container's {name}: {warning}")


def _check_pod_level_resources(pod: RayPod) -> None:
    pod_level = pod.spec["resources"]
    for name in ("cpu", "memory"):
        cause = pod.cause_of(f"requests.{name}", f"limits.{name}")
        requests = total_requested(pod.spec, name)
        for side, needed in (("requests", requests), ("limits", max(requests, pod.amount(f"limits.{name}") or 0))):
            most = amount_in(pod_level, side, name)
            if cause and most is not None and needed > most:
                pod.problems.append(
                    f"{cause} needs {quantity.spell(name, needed)} of {name}, above the pod-level "
                    f"spec.resources.{side}.{name} of {quantity.spell(name, most)}. Raise or remove that."
                )


def _check_cap(pod: RayPod, plan: Plan, cap: Cap) -> None:
    name = cap.resource
    amount: int | None
    if name == "shm":
        amount = _shm_size(pod)
        fields = list(shm.mounted_volumes(pod))
    elif name == "accelerators":
        amount = total_accelerators(pod.spec, plan.catalog)
        fields = [f"limits.{resource}" for resource in devices.counted(pod.container, plan.catalog)]
    else:
        amount = _total(
            pod.spec, lambda each: 0 if _is_kuberays(pod, each) else ceiling_in(each.get("resources"), name)
        )
        amount = max(amount, ceiling_in(pod.spec.get("resources"), name) or 0)
        fields = [f"limits.{name}", f"requests.{name}"]
    if amount is None or amount > cap.most:
        size = "without a limit" if amount is None else quantity.spell(name, amount)
        origin = " + ".join(dict.fromkeys(filter(None, map(pod.cause_of, fields)))) or "the pod spec"
        most = quantity.spell(name, cap.most)
        pod.problems.append(
            f"{name} {size} (from {origin}) is above the maximum of {cap.cause}. Ask for at most {most}."
        )


def _is_kuberays(pod: RayPod, container: Object) -> bool:
    if pod.is_template or container is pod.container:
        return False
    if pod.role == HEAD:
        return container.get("name") in _KUBERAY_HEAD_SIDECARS
    return container.get("name") == _KUBERAY_WORKER_INIT and not container.get("restartPolicy")


def _shm_size(pod: RayPod) -> int | None:
    """How large /dev/shm can grow; None if nothing stops it."""
    volumes = shm.mounted_volumes(pod)
    if not volumes:
        kuberay_adds_one = pod.is_template and dig(pod.document, ("rayStartParams", "plasma-directory")) is None
        return ceiling_in(pod.container.get("resources"), "memory") if kuberay_adds_one else 0
    sizes = [shm.size_of(volume) or pod.amount("limits.memory") for volume in volumes.values() if shm.is_memory(volume)]
    return None if None in sizes else max(filter(None, sizes), default=0)


def _check_account(pod: RayPod, plan: Plan) -> None:
    account = identity.account_in(pod.spec)
    if account in plan.chosen_accounts or identity.is_unchosen(pod, account):
        return
    for bound in plan.allowed_accounts:
        if account not in bound.names:
            choices = listed(bound.names)
            pod.problems.append(f"service account {account!r} is not allowed by {bound.cause}. Choose from: {choices}.")
