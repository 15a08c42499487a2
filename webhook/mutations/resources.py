"""CPU, memory and ephemeral storage. Touches the Ray container's requests and limits."""

from webhook.kube import quantity
from webhook.mutations.pod import RayPod
from webhook.policy.plan import Plan
from webhook.policy.settings import RESOURCES, Rank, Setting

_FIELDS = [(name, f"requests.{name}", f"limits.{name}", f"limitRatio.{name}") for name in RESOURCES.values()]


def apply(pod: RayPod, plan: Plan) -> None:
    for name, request_field, limit_field, ratio_key in _FIELDS:
        sizing, ratio = plan.settings.get(name), plan.settings.get(ratio_key)
        if sizing or ratio or limit_field in pod.defaulted:
            _resolve(pod, name, request_field, limit_field, sizing, ratio)


def _resolve(
    pod: RayPod, name: str, request_field: str, limit_field: str, sizing: Setting | None, ratio: Setting | None
) -> None:
    held_request, held_limit = pod.amount(request_field), pod.amount(limit_field)
    own_request = None if pod.is_limit_range_default(request_field) else held_request
    own_limit = None if pod.is_limit_range_default(limit_field) else held_limit
    written = own_request is not None or own_limit is not None
    limit_is_recorded = pod.is_recorded(limit_field)
    limit: int | None

    if sizing and sizing.beats(written=written, recorded=limit_is_recorded or pod.is_recorded(request_field)):
        (request, limit), cause = sizing.value, sizing.cause
        if limit is None and limit_is_recorded and request == held_request:
            limit = held_limit
    else:
        request, limit = held_request, own_limit
        cause = ratio.cause if ratio else "the LimitRange's default limit is below the request"
        if request is None:
            request = own_limit
    if request is None or (limit is not None and limit < request):
        return  # Nothing to derive from, or the author's own mistake, which the bounds report.
    _set(pod, request_field, name, request, cause)

    if ratio and request and (limit is None or ratio.rank is Rank.OVERRIDE):
        limit, cause = ratio.value and quantity.scaled(name, request, ratio.value), ratio.cause
        pod.cpu_limit_is_derived |= name == "cpu"
    elif limit is None and own_limit is not None:
        limit = request
    if limit is None and held_limit is not None and own_limit is None:
        # Removing a LimitRange's default is no use: the API server would put it back, perhaps below the request.
        limit = max(held_limit, request)
    _set(pod, limit_field, name, limit, cause)


def _set(pod: RayPod, field: str, name: str, amount: int | None, cause: str) -> None:
    pod.set(field, None if amount is None else quantity.spell(name, amount), cause)
