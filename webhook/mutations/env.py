"""Sets env variables. Touches the main container's env. No message here may quote a value."""

from graphlib import CycleError, TopologicalSorter

from webhook.kube.fields import ENV
from webhook.kube.pods import env_references
from webhook.mutations.pod import PodUnderEdit
from webhook.policy.plan import Plan


def apply(pod: PodUnderEdit, plan: Plan) -> None:
    """Offer each env setting, in an order in which Kubernetes can fill in every $(NAME)."""
    if ENV not in plan.fields_by_kind:
        return
    settings = {field.key: setting for field, setting in plan.fields(ENV)}
    # A new entry goes just before the first that uses it, so its users have to be in place first.
    users: dict[str, list[str]] = {name: [] for name in sorted(settings)}
    for name in users:
        for used in env_references(settings[name].value):
            if used in users and used != name:
                users[used].append(name)
    try:
        order = list(TopologicalSorter(users).static_order())
    except CycleError:
        order = list(users)
    for name in order:
        pod.offer(ENV(name), settings[name])
    _warn_of_forward_references(pod, {name for name in settings if pod.changes_to(ENV(name))})


def _warn_of_forward_references(pod: PodUnderEdit, ours: set[str]) -> None:
    entries = pod.container.get("env") or ()
    to_come = {str(entry.get("name")) for entry in entries}
    for entry in entries:
        name = str(entry.get("name"))
        to_come.discard(name)
        for used in env_references(entry):
            if used in to_come and ours & {name, used}:
                pod.warn(f"env {name} uses {used}, which comes after it, so Kubernetes will not fill that in.")
