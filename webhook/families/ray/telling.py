"""Makes Ray and its autoscaler agree with the pod.

The autoscaler reads only a group's rayStartParams, resources and labels. Ray gets those too, unless the pod is already
made or has a command of its own; then it is told through RAY_OVERRIDE_RESOURCES.
"""

import orjson

from webhook.families.ray import kuberay, node_resources, start
from webhook.families.ray.fields import (
    CUSTOM_RESOURCES,
    GENERATED_COMMAND,
    GROUP_LABELS,
    GROUP_RESOURCES,
    LABEL_OVERRIDES,
    RESOURCE_OVERRIDES,
    START_PARAMS,
)
from webhook.families.ray.node_resources import Updates, Wanted
from webhook.families.ray.start import FLAGS, STORE, TYPE_LABEL, Launch, Start
from webhook.hardware.facts import Grant
from webhook.kinds.pod_sets import WORKER
from webhook.kube.fields import LIMITS, Field
from webhook.kube.objects import entries_at
from webhook.kube.pods import ceiling_in
from webhook.mutations.pod import Decided, Pod
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.policy.settings import NO_CPUS, Setting
from webhook.rank import Rank
from webhook.record.format import PREFIX

_UNREADABLE = {
    RESOURCE_OVERRIDES: "RAY_OVERRIDE_RESOURCES comes from elsewhere or is not a JSON map",
    CUSTOM_RESOURCES: "rayStartParams.resources is not a plain JSON map",
}
# An older Ray does not read a group's labels, and a much older one does not start with them.
_LABELS_SINCE = (2, 52)
_USE_EVAL = f'Have the command run `eval "${GENERATED_COMMAND.key}"`.'


def apply(pod: Pod, plan: Plan, decided: Decided) -> None:
    """Tell Ray and its autoscaler of each resource and label that the other mutations have changed."""
    wanted, grant = node_resources.wanted_for(pod, plan, decided), decided.grant
    if NO_CPUS in plan.settings and _offer_no_cpus(pod, plan.settings[NO_CPUS]):
        wanted.updates.pop("CPU", None)
    if autoscales := pod.pod_set.shared.autoscales:
        _check_cpus(pod)
    if not (wanted.updates or grant):
        return
    given = Start.of(pod)
    if pod.is_template:
        _tell_from_template(pod, wanted, given)
    else:
        _tell_node(pod, node_resources.updates_to(pod, wanted, given.advertised, is_for_autoscaler=False))
    if grant and (own := given.type_label) and grant.rules_out(own):
        _replace_type_label(pod, own, grant)
    if grant and autoscales:
        _add_type_label(pod, grant)


def _offer_no_cpus(pod: Pod, setting: Setting) -> bool:
    """Tell Ray that a head has no CPUs for tasks, unless its author has given a number. Return whether it has none."""
    none: Updates = {"CPU": (0, setting.cause)}
    advertised = Start.of(pod).resources | start.on_node(pod).advertised
    # KubeRay writes a number into each pod's command, and none into a template.
    is_authors = pod.is_template or node_resources.writers_of(pod, advertised).get("CPU") is not Rank.OPERATOR
    if advertised.get("CPU") == 0 or ("CPU" in advertised and is_authors and setting.rank < Rank.AUTHOR):
        return bool(advertised["CPU"] == 0)
    if pod.is_template:
        _tell_group(pod, none)
    if start.on_node(pod).advertised.get("CPU") != 0:
        _tell_node(pod, none)
    return True


def _tell_from_template(pod: Pod, wanted: Wanted, group: Start) -> None:
    launch = Launch.of(pod.pod_set, pod.main)
    for_group = node_resources.updates_to(pod, wanted, group.resources, is_for_autoscaler=True)
    if start.is_resized_in_place(pod.pod_set):
        # With in-place resizing the autoscaler sets CPU and memory itself, and fails if the group sets them too.
        for_group = {name: update for name, update in for_group.items() if name not in ("CPU", "memory")}
    unquotable = {} if launch.takes_quotes else {name: for_group.pop(name) for name in for_group.keys() - FLAGS.keys()}
    _tell_group(pod, for_group)
    if not launch.takes_quotes:
        _check_bare_command(pod, unquotable, is_certain=launch.gets_parameters)
    node = start.on_node(pod)
    if launch.gets_parameters and not (unquotable or node.override):
        return
    for_node = node_resources.updates_to(pod, wanted, node.advertised, is_for_autoscaler=False)
    if launch.gets_parameters:
        # The author's own env beats the parameters, so what it names has to change there too.
        for_node = {
            name: update for name, update in for_node.items() if name in unquotable or name in (node.override or ())
        }
    _tell_node(pod, for_node)


def _tell_node(pod: Pod, updates: Updates) -> None:
    # The env cannot take away what the command gives, but Ray drops a resource whose amount is 0.
    _add_to_map(pod, RESOURCE_OVERRIDES, {name: (amount or 0, cause) for name, (amount, cause) in updates.items()})


def _tell_group(pod: Pod, updates: Updates) -> None:
    # KubeRay refuses a group that sizes its nodes in both places.
    declared = list(entries_at(pod.value(GROUP_RESOURCES)))
    custom: Updates = {}
    for name, (amount, cause) in updates.items():
        text = None if amount is None else str(amount)
        if declared and name != STORE:
            for key in [key for key in declared if kuberay.group_resource_name(key) == name] or [name]:
                pod.set(GROUP_RESOURCES(key), text, cause)
        elif name in FLAGS:
            pod.set(START_PARAMS(FLAGS[name]), text, cause)
        else:
            custom[name] = amount, cause
    _add_to_map(pod, CUSTOM_RESOURCES, custom)


def _add_to_map(pod: Pod, field: Field, updates: Updates) -> None:
    if not updates:
        return
    amounts = {name: amount for name, (amount, _) in updates.items()}
    existing = start.resource_map(field, pod.get(field))
    if existing is not None:
        merged = {name: amount for name, amount in (existing | amounts).items() if amount is not None}
        pod.set(field, start.spelled(field, merged), Cause.joint(sorted([cause for _, cause in updates.values()])))
        return
    wanted = orjson.dumps(amounts, option=orjson.OPT_SORT_KEYS).decode()
    pod.warn(f"{_UNREADABLE[field]}, so Ray was not told of the change. Add this to it yourself: {wanted}")


def _check_bare_command(pod: Pod, untold: Updates, *, is_certain: bool) -> None:
    for resource in kuberay.QUOTED_RESOURCES:
        if pod.amount(LIMITS(resource)) and (cause := pod.cause_of(LIMITS(resource))):
            report = pod.refuse if is_certain else pod.warn
            report(
                f"{cause} gives the pod {resource}, which KubeRay passes to Ray in quotes. "
                f"A command that runs a bare ${GENERATED_COMMAND.key} then fails. {_USE_EVAL}",
                cause,
            )
    if untold and pod.pod_set.shared.autoscales:
        pod.warn(
            f"the autoscaler is not told of {', '.join(sorted(untold))}, so it will not add a node for a task that "
            f"asks for that: the container's own command may not take the quotes that this needs. {_USE_EVAL}"
        )


def _replace_type_label(pod: Pod, own: str, grant: Grant) -> None:
    """Correct a type label that names a model which the pod will not get, as tasks select by the label."""
    if pod.is_template and pod.get(GROUP_LABELS(TYPE_LABEL)):
        pod.set(GROUP_LABELS(TYPE_LABEL), grant.type_name, grant.cause)
    elif grant.type_name and not pod.is_template and pod.writer(LABEL_OVERRIDES) is not Rank.AUTHOR:
        pod.set(LABEL_OVERRIDES, {"value": orjson.dumps({TYPE_LABEL: grant.type_name}).decode()}, grant.cause)
    else:
        pod.warn(f"Ray is given the label {TYPE_LABEL}={own}, which {grant.cause} makes false. Remove it.", grant.cause)


def _add_type_label(pod: Pod, grant: Grant) -> None:
    """Give an autoscaling group its type as a label, so that a task's label selector can scale the group from zero."""
    cluster, label = pod.pod_set.shared, GROUP_LABELS(TYPE_LABEL)
    # KubeRay refuses a group that has labels in both places.
    is_read = cluster.ray_version >= _LABELS_SINCE and pod.role == WORKER
    if is_read and pod.get(START_PARAMS("labels")) is None and pod.get(label) is None:
        pod.set(label, grant.type_name, grant.cause)


def _check_cpus(pod: Pod) -> None:
    if "CPU" not in Start.of(pod).resources and ceiling_in(pod.resources, "cpu") is None:
        fix = f"Give it one, such as {PREFIX}{pod.role}.cpu: 1."
        pod.warn(f"it has no CPU request or limit, and Ray's autoscaler crashes on such a group. {fix}")
