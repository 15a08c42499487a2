"""Sets CPU, memory and ephemeral storage. Touches the main container's requests and limits."""

from dataclasses import dataclass

from webhook.kube import quantity
from webhook.kube.fields import LIMITS, REQUESTS, Field, in_container
from webhook.kube.pods import amount_in, containers_in, limit_range_defaults
from webhook.mutations.pod import Pod
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.policy.settings import RESOURCES, Setting, ratio_key
from webhook.rank import Rank

_LIMIT_RANGE_CAUSE = Cause("the LimitRange's default limit is below the request")
_LONE_LIMIT_CAUSE = Cause("a limit alone is also the request")
# Each resource, the key of its ratio among the settings, and its two fields.
_SIZED = [(name, ratio_key(name), (REQUESTS(name), LIMITS(name))) for name in RESOURCES.values()]


@dataclass(slots=True)
class Size:
    """A request and its limit in thousandths, each with its cause."""

    request: int
    request_cause: Cause
    limit: int | None
    limit_cause: Cause
    is_by_ratio: bool


def apply(pod: Pod, plan: Plan) -> bool:
    """Size the main container as far as its framework can follow, and return whether a ratio gave the CPU limit."""
    sizes, family = resolve(pod, plan), pod.pod_set.family
    needs_limit = _agree_with_framework(pod, plan, sizes) if pod.pod_set.fixes_sizes else ()
    write(pod, sizes)
    for name in needs_limit:
        causes = (Cause(f"{family.title} sizes itself by its limits"), pod.cause_of(REQUESTS(name)))
        pod.set(LIMITS(name), pod.get(REQUESTS(name)), Cause.joint(filter(None, causes)))
    return "cpu" in sizes and sizes["cpu"].is_by_ratio


def resolve(pod: Pod, plan: Plan) -> dict[str, Size]:
    """Work out each resource that a setting or a LimitRange concerns."""
    sizes = {}
    for name, key, fields in _SIZED:
        sizing, ratio = plan.settings.get(name), plan.settings.get(key)
        if sizing and sizing.rank < Rank.AUTHOR and not _has_room(pod, name, sizing, ratio):
            sizing = None
        is_concerned = sizing or ratio or fields[1] in pod.authorship.filled_by_limit_range
        if is_concerned and (size := _resolve(pod, plan, fields, sizing, ratio)):
            sizes[name] = size
    return sizes


def write(pod: Pod, sizes: dict[str, Size]) -> None:
    for name, size in sizes.items():
        pod.set(REQUESTS(name), quantity.spell(name, size.request), size.request_cause)
        pod.set(LIMITS(name), None if size.limit is None else quantity.spell(name, size.limit), size.limit_cause)
    # Otherwise the pods would be invalid, and could be mended only while raypolicy answers.
    for name, default in pod.default_limits.items():
        if pod.get(LIMITS(name)) is None and (pod.amount(REQUESTS(name)) or 0) > default:
            pod.set(LIMITS(name), pod.get(REQUESTS(name)), _LIMIT_RANGE_CAUSE)


def raise_default_limits(pod: Pod) -> None:
    """In each container, raise a limit that a LimitRange has put below the request."""
    for container in containers_in(pod.arrived_spec):
        for field in sorted(limit_range_defaults(pod.pod_set.pod, container.get("name"))):
            request, limit = (amount_in(container.get("resources"), side, field.key) for side in ("requests", "limits"))
            if field.kind is LIMITS and (request or 0) > (limit or 0):
                own = field if container is pod.main else in_container(container["name"], field)
                pod.set(own, container["resources"]["requests"][field.key], _LIMIT_RANGE_CAUSE)


def _resolve(
    pod: Pod, plan: Plan, fields: tuple[Field, Field], sizing: Setting | None, ratio: Setting | None
) -> Size | None:
    """Work out a request and its limit, which come from one source."""
    request_field, limit_field = fields
    name, held_request, held_limit = request_field.key, pod.amount(request_field), pod.amount(limit_field)
    is_unset = bool(plan.unset_sizes or 0 in (held_request, held_limit)) and _is_unset(pod, plan, fields)
    limit_writer = pod.writer(limit_field)
    is_limit_range = limit_writer is Rank.API_SERVER
    own_limit = None if is_limit_range or is_unset else held_limit
    limit: int | None

    if sizing and (is_unset or sizing.rank > max(limit_writer, pod.writer(request_field))):
        (request, limit), cause = sizing.value, sizing.cause
        if limit is None and limit_writer is Rank.RECORDED and request == held_request:
            limit = held_limit
    elif is_unset and not (held_request and (ratio or is_limit_range)):
        return None
    else:
        request, limit = own_limit if held_request is None else held_request, own_limit
        cause = ratio.cause if ratio else _LIMIT_RANGE_CAUSE if is_limit_range else _LONE_LIMIT_CAUSE
    replaces_limit = ratio is not None and ratio.rank is Rank.OVERRIDE
    if request is None or (limit is not None and limit < request and not replaces_limit):
        return None  # There is nothing to derive from, or it is the author's own mistake, which verification reports.
    if request > quantity.LARGEST:
        pod.refuse(f"{cause} comes to more {name} than Kubernetes can hold. Ask for fewer accelerators.")
        return None
    if sizing and cause is sizing.cause and name != "cpu" and quantity.tiny_size_warning(quantity.spell(name, request)):
        pod.problems.append(sizing.note(f"no pod can run with so little {name}. Give it a unit, such as Gi."))

    limit_cause, is_by_ratio = cause, False
    if ratio and request and (limit is None or replaces_limit) and not _gives_way(pod, name, request, ratio):
        limit, limit_cause, is_by_ratio = _derived(pod, name, request, ratio, sizing), ratio.cause, True
    elif limit is None and (own_limit is not None or (is_unset and held_limit and not is_limit_range)):
        limit = request
    if limit is None and held_limit is not None and is_limit_range:
        # Removing a LimitRange's default is no use: the API server would put it back, perhaps below the request.
        limit = max(held_limit, request)
    return Size(request, cause, limit, limit_cause, is_by_ratio)


def _has_room(pod: Pod, name: str, sizing: Setting, ratio: Setting | None) -> bool:
    """Whether the pod-level resources can hold a size, with the limit of a ratio that will not give way."""
    if not pod.arrived_spec.get("resources"):
        return True
    request, limit = sizing.value
    if ratio and (ratio.rank is Rank.OVERRIDE or (ratio.rank > Rank.AUTHOR and limit is None)):
        limit = quantity.scaled(name, request, ratio.value) if ratio.value else None
    return pod.has_room(name, request, limit)


def _gives_way(pod: Pod, name: str, request: int, ratio: Setting) -> bool:
    """Whether a ratio is a default that would put the container's limit above the pod's."""
    if "resources" not in pod.arrived_spec or ratio.rank > Rank.AUTHOR or not ratio.value:
        return False
    pod_limit = pod.pod_level("limits", name)
    return pod_limit is not None and quantity.scaled(name, request, ratio.value) > pod_limit


def _is_unset(pod: Pod, plan: Plan, fields: tuple[Field, Field]) -> bool:
    """Whether the pod's size is one that a client fills in where the author gave none, such as Flyte's "0"."""
    amounts = {pod.amount(field) for field in fields if pod.writer(field) is not Rank.API_SERVER} - {None}
    is_listed = len(amounts) == 1 and (0 in amounts or (fields[0].key, *amounts) in plan.unset_sizes)
    return is_listed and pod.cause_of(*fields) is None


def _derived(pod: Pod, name: str, request: int, ratio: Setting, sizing: Setting | None) -> int | None:
    limit = quantity.scaled(name, request, ratio.value) if ratio.value else None
    if limit and limit > quantity.LARGEST:
        size = f"{name} {quantity.spell(name, request)}"
        pod.refuse(
            f"{size} times {ratio} is more than Kubernetes can hold. Ask for less.", sizing.cause if sizing else None
        )
        return request
    is_overridden = ratio.rank is Rank.OVERRIDE and sizing and sizing.value.limit not in (None, limit)
    if sizing and is_overridden and sizing.rank is Rank.ANNOTATION:
        pod.warnings.append(sizing.note(f"its limit has no effect, as it is overridden by {ratio}."))
    return limit


def _agree_with_framework(pod: Pod, plan: Plan, sizes: dict[str, Size]) -> list[str]:
    """Drop from `sizes` what the framework would not follow, and name the resources for which it needs a limit."""
    family, limits, needs_limit = pod.pod_set.family, dict(pod.value(LIMITS) or {}), []
    for name in ("cpu", "memory"):
        if name in sizes and not _framework_follows(pod, plan, name, sizes[name], limits):
            del sizes[name]
        size, request = sizes.get(name), REQUESTS(name)
        if size:
            limits[name] = size.limit
        is_ours = pod.cause_of(request) or (size and size.request != pod.amount(request))
        if pod.role not in pod.pod_set.sized_by_limits or not is_ours or limits.get(name) is not None:
            continue
        if ratio := plan.settings.get(ratio_key(name)):
            effect = f"with no limit, {family.title} sizes itself by the node's {name}"
            pod.warnings.append(ratio.note(f"{effect}, unless its own options give a size."))
        else:
            limits[name] = size.request if size else pod.get(request)
            needs_limit.append(name)
    return needs_limit


def _framework_follows(pod: Pod, plan: Plan, name: str, size: Size, limits: dict[str, object]) -> bool:
    """Weigh a size against what the author has told the framework itself, which raypolicy cannot change."""
    own_request, own_limit = (amount_in(pod.main.get("resources"), side, name) or 0 for side in ("requests", "limits"))
    request, limit = size.request, size.limit or 0
    # A ratio alone leaves the size as the author wrote it, but can put a limit below what the framework takes.
    is_resized = (request or limit) != (own_request or own_limit)
    setting = plan.settings.get(name if is_resized else ratio_key(name)) or plan.settings.get(name)
    if not setting or not (is_resized or limit != own_limit):
        return True
    for told in pod.pod_set.told(name, limits):
        if (limit or request) < told.least or (is_resized and request > told.most):
            return setting.stands_against(told, f"{name} {quantity.readable(name, request)}", pod)
    return True
