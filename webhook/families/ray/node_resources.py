"""Works out which of the resources that a Ray node advertises must change with its pod. Touches nothing."""

from dataclasses import dataclass

from webhook.families.ray import kuberay
from webhook.families.ray.fields import RESOURCE_OVERRIDES
from webhook.families.ray.start import FLAGS, STORE, TYPE_PREFIX, resources_set_by
from webhook.hardware import holding, shares
from webhook.hardware.facts import Grant
from webhook.kube import quantity
from webhook.kube.devices import CLASS_PREFIX
from webhook.kube.fields import LIMITS, MEMORY_REQUEST, REQUESTS
from webhook.kube.objects import Json, Object
from webhook.mutations.pod import Decided, Pod
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.rank import Rank

GPU_MEMORY = "gpu_memory"
_SIZES = ("CPU", "memory")
_CLAIMED = Cause("KubeRay and the autoscaler do not count the devices of a resource claim")
_TAKEN_BACK = Cause("an earlier change was taken back")

# By Ray resource: the amount and its cause. An amount of None takes the resource away.
Updates = dict[str, tuple[Json, Cause]]


@dataclass(slots=True)
class Wanted:
    """The amounts of Ray resources that follow from the changes to a pod."""

    updates: Updates
    # Those that KubeRay and the autoscaler both reach from a template without being told.
    worked_out: frozenset[str]
    grant: Grant | None


def wanted_for(pod: Pod, plan: Plan, decided: Decided) -> Wanted:
    """Work out the amount of each Ray resource whose source in the container has changed."""
    resources, grant = pod.authorship.chosen_resources(pod), decided.grant
    causes = _causes(pod, resources)
    updates: Updates = {STORE: decided.shm_budget} if decided.shm_budget else {}
    shared = _shares(pod, plan, grant)
    claimed = _claimed(pod, plan)
    if not (causes or grant or shared or claimed):
        return Wanted(updates, frozenset(), grant)
    amounts = kuberay.node_resources(resources, grant.neuron_cores if grant else None)
    worked_out = kuberay.worked_out_by_autoscaler(resources) if pod.is_template else frozenset()
    if shared and "GPU" not in amounts:
        (amounts["GPU"], causes["GPU"]), worked_out = shared, worked_out - {"GPU"}
    for name, number in claimed.items():
        amounts[name], worked_out = amounts.get(name, 0) + number, worked_out - {name}
        causes.setdefault(name, _CLAIMED)
    request = quantity.whole(pod.amount(REQUESTS("cpu")) or 0) if decided.cpu_limit_is_derived else None
    if request is not None and request != amounts.get("CPU"):
        amounts["CPU"], worked_out = request, worked_out - {"CPU"}
    if "memory" not in amounts and (memory := pod.amount(MEMORY_REQUEST)):
        amounts["memory"] = quantity.whole(memory)
    if grant and pod.is_template:
        causes |= {name: grant.cause for name in amounts if name not in (*_SIZES, *causes)}
    # How many cores a Neuron device has is known only with its model. Ray can count them itself.
    if kuberay.NEURON_CORES in causes and kuberay.NEURON_CORES not in amounts and kuberay.neuron_devices(resources):
        del causes[kuberay.NEURON_CORES]
    for name, cause in causes.items():
        updates[name] = amounts.get(name, 0), cause
    return Wanted(updates, worked_out, grant)


def _claimed(pod: Pod, plan: Plan) -> dict[str, int]:
    """Return the GPUs and TPUs that the container gets by Dynamic Resource Allocation."""
    if "resourceClaims" not in pod.arrived_spec and CLASS_PREFIX not in " ".join(pod.value(LIMITS) or ()):
        return {}
    numbers: dict[str, int] = {}
    for request in holding.of_main(pod, plan).claimed:
        if (name := kuberay.ray_name(request.resource) or "") in ("GPU", "TPU"):
            numbers[name] = numbers.get(name, 0) + request.number
    return numbers


def _shares(pod: Pod, plan: Plan, grant: Grant | None) -> tuple[int, Cause] | None:
    """Return the number of shares and its cause, if raypolicy gave, placed or removed any. KubeRay counts no share."""
    sharing = plan.catalog.sharing
    held_by = filter(holding.is_held_by, pod.changed_fields)
    keys = [field for field in held_by if sharing.has_key(field.key) or shares.wrote(pod, field)]
    cause = pod.cause_of(*sorted(keys)) if keys else None
    if not (cause or (grant and sharing.keys)):
        return None
    held = holding.of_main(pod, plan)
    cause = cause or (grant.cause if grant and held.is_shared_by(sharing) else None)
    return (held.number, cause) if cause else None


def updates_to(pod: Pod, wanted: Wanted, advertised: Object, *, is_for_autoscaler: bool) -> Updates:
    """Return what must be written at the place that `advertised` was read from. The author's own amounts stand."""
    grant = wanted.grant
    writers = writers_of(pod, advertised, grant.neuron_cores if grant else None)
    updates: Updates = {}
    for name, (amount, cause) in wanted.updates.items():
        if writers.get(name) is Rank.AUTHOR:
            _warn_if_false(pod, name, advertised[name], amount, cause)
        elif name in advertised or (amount and not (is_for_autoscaler and name in wanted.worked_out)):
            updates[name] = amount, cause
    if grant:
        updates |= _for_model(grant, writers, is_for_autoscaler)
    return {name: update for name, update in updates.items() if (update[0] or 0) != advertised.get(name, 0)}


def writers_of(pod: Pod, advertised: Object, neuron_cores: int | None = None) -> dict[str, Rank]:
    """Return who gave each advertised resource its amount. `neuron_cores` are the cores of one Neuron device.

    An amount that only repeats the container's size counts as KubeRay's.
    """
    writers = dict.fromkeys(advertised, Rank.AUTHOR)
    if not writers:
        return writers
    for baseline in pod.authorship.baselines:
        for name, amount in kuberay.node_resources(baseline, neuron_cores).items():
            if advertised.get(name) == amount:
                writers[name] = Rank.OPERATOR
    # A pod's start command is written already, so of its own fields only the env can tell Ray of a resource.
    changes = pod.changes if pod.is_template or pod.authorship.claimed else pod.changes_to(RESOURCE_OVERRIDES)
    for change in changes:
        writers |= {name: Rank.RECORDED for name in resources_set_by(change) if name in writers}
    return writers


def _causes(pod: Pod, resources: Object) -> dict[str, Cause]:
    """Return each Ray resource whose source in the container has changed, with the cause of the change."""
    causes: dict[str, Cause] = {}
    for side in (LIMITS, REQUESTS):
        now = resources[side.name]
        for baseline in pod.authorship.baselines:
            then = baseline[side.name]
            for resource in sorted(now | then):
                is_changed = now.get(resource) != then.get(resource)
                if is_changed and (name := kuberay.ray_name(resource)) and name not in causes:
                    causes[name] = pod.cause_of(side(resource)) or _TAKEN_BACK
    return causes


def _for_model(grant: Grant, writers: dict[str, Rank], is_for_autoscaler: bool) -> Updates:
    """Return the updates to `gpu_memory` and `accelerator_type:` that follow from the granted models."""
    updates: Updates = {}
    own_types = []
    for name in sorted(writers):
        if name.startswith(TYPE_PREFIX) and writers[name] is Rank.AUTHOR:
            own_types.append(name)
            if grant.rules_out(name.removeprefix(TYPE_PREFIX)):
                updates[name] = None, grant.cause
        elif name.startswith(TYPE_PREFIX) or (name == GPU_MEMORY and writers[name] is not Rank.AUTHOR):
            updates[name] = None, grant.cause
    if grant.gpu_bytes and writers.get(GPU_MEMORY) is not Rank.AUTHOR:
        updates[GPU_MEMORY] = grant.gpu_bytes, grant.cause
    # A running node finds its own type; only the autoscaler has to be told.
    if (ray_type := grant.type_name) and (name := TYPE_PREFIX + ray_type) not in own_types:
        is_left_to_author = grant.rank < Rank.AUTHOR and own_types
        if name in writers or (is_for_autoscaler and not is_left_to_author):
            updates[name] = 1, grant.cause
    return updates


def _warn_if_false(pod: Pod, name: str, own: Json, amount: int, cause: Cause) -> None:
    """Warn of an author's amount that the pod contradicts. Telling Ray of fewer CPUs or less memory is common."""
    if not isinstance(own, int | float) or own == amount or name == STORE:
        return
    if name in _SIZES and (own < amount or not amount):
        return
    source = FLAGS.get(name) or f"resource {name}"
    has = f"{quantity.readable(name, amount * quantity.UNIT)} {f'{name}s' if name.isupper() else f'of {name}'}"
    effect = "hides them from Ray" if not own else "is what Ray is told"
    pod.warn(
        f"the pod gets {has} by {cause}, but its own {source} of {own} {effect}. Remove that, or make it agree.", cause
    )
