"""Finds the parts of a policy that can have no effect on any of the kinds that the policy is for."""

from collections.abc import Iterator, Sequence

from webhook.kinds import Declarations
from webhook.kinds.pod_sets import HEAD, WORKER, WORKLOAD
from webhook.kube.objects import Object, Path, list_at, map_at
from webhook.policy.rules import DEADLINE, SUBMITTER
from webhook.text import either

_LAYERS = ("defaults", "overrides")
_TTL = "ttlSecondsAfterFinished"
_QUEUE_SETTINGS = ("queue", "queuePriority")
# The settings under `workload` that need a field of the workload's own, and the bounds that are named otherwise.
_NEED_A_FIELD = (*_QUEUE_SETTINGS, DEADLINE, _TTL, "idleTimeoutSeconds", "shutdownAfterJobFinishes")
_SETTING_OF_BOUND = {"queues": "queue", "queuePriorities": "queuePriority"}

Idle = tuple[Path, str]


def idle_parts(spec: Object, kinds: Sequence[str], declarations: Declarations) -> Iterator[Idle]:
    """Yield the place of each such part of a valid spec, and the cause."""
    families, specs = list(map(declarations.family_of, kinds)), list(map(declarations.spec_of, kinds))
    none = f"it has no effect, as no {either(kinds)}"
    if spec.get(HEAD) and not any(family.has_head for family in families):
        yield (HEAD,), f"{none} has a head."
    if spec.get(SUBMITTER) and not any("starter" in one for one in specs):
        yield (SUBMITTER,), f"{none} has a submitter."
    if any(specs):
        yield from _idle_fields(spec, dict(zip(kinds, map(_own_settings_of, specs), strict=True)), none)
    elif spec.get(WORKLOAD):
        yield (WORKLOAD,), f"{none} is sent to raypolicy as a whole workload."
    has_parameters = any(one and family.reserved.parameters for family, one in zip(families, specs, strict=True))
    makers = {name: family.operator.short_title for family in families for name in family.operator.containers}
    for at, layer in _layers_in(spec):
        if layer.get("rayStartParams") and not has_parameters:
            yield (*at, "rayStartParams"), f"{none} has start parameters."
        for name in map_at(layer, "containers"):
            place = (*at, "containers", name)
            if name in makers and at[0] != SUBMITTER:
                yield place, f"it has no effect, as {makers[name]} adds that container after admission."
            elif name == "autoscaler" and at[0] in (WORKER, "groups", SUBMITTER) and has_parameters:
                yield place, "it has no effect, as the autoscaler runs in the head. Move it there."


def _idle_fields(spec: Object, settings_by_kind: dict[str, list[str]], none: str) -> Iterator[Idle]:
    has = {setting for own in settings_by_kind.values() for setting in own}
    for place in (("defaults",), ("overrides",), ("allow",), ("allow", "max")):
        for key in map_at(spec, WORKLOAD, *place):
            setting = _SETTING_OF_BOUND.get(key, key)
            if setting in _NEED_A_FIELD and setting not in has:
                yield (WORKLOAD, *place, key), f"{none} has that field. Name a kind that has, or remove it."
    # A kind with a TTL is a job, and so one that a cap on deadlines is meant for.
    endless = [kind for kind, own in settings_by_kind.items() if _TTL in own and DEADLINE not in own]
    if endless and DEADLINE in has and DEADLINE in map_at(spec, WORKLOAD, "allow", "max"):
        cause = f"it does not hold for a {either(endless)}, which has no deadline as a whole."
        yield (WORKLOAD, "allow", "max", DEADLINE), f"{cause} Give that kind a policy of its own, or leave it out."


def _own_settings_of(spec: Object) -> list[str]:
    queue = _QUEUE_SETTINGS if "suspend" in spec or "queuesPods" in spec else ()
    return [*queue, *spec.get("lifetimes", ()), *spec.get("ownSettings", ())]


def _layers_in(spec: Object) -> Iterator[tuple[Path, Object]]:
    sections: list[Path] = [(role,) for role in ("all", HEAD, WORKER, SUBMITTER)]
    sections += (("groups", name) for name in map_at(spec, "groups"))
    sections += [(*place, "when", index) for place in sections for index in range(len(list_at(spec, *place, "when")))]
    return (((*place, layer), map_at(spec, *place, layer)) for place in sections for layer in _LAYERS)
