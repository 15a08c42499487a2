"""Sets env variables. Touches the main container's env. No message here may quote a value."""

import re
from graphlib import CycleError, TopologicalSorter

from webhook.kube.fields import ENV, ENV_FROM, Field
from webhook.kube.objects import Json, dig, text_at
from webhook.kube.pods import env_references
from webhook.mutations.pod import Pod
from webhook.policy.plan import Plan
from webhook.policy.settings import Setting
from webhook.rank import Rank

# An author's entry that comes from a Secret or the like moves under this prefix, if a setting refers to the entry.
_OWN = "RAYPOLICY_OWN_"


def apply(pod: Pod, plan: Plan) -> None:
    """Offer each env setting, in an order in which Kubernetes can fill in every $(NAME)."""
    if ENV not in plan.fields_by_kind:
        return
    settings = {field.key: setting for field, setting in plan.fields(ENV)}
    uses = {name: env_references(settings[name].value) for name in sorted(settings)}
    lists = next((change.old for change in pod.changes_to(ENV_FROM)), pod.get(ENV_FROM)) or ()
    prefixes = tuple(text_at(entry, "prefix") for entry in lists)
    for name in _users_first(uses):
        field, setting = ENV(name), settings[name]
        if setting.rank <= pod.writer(field):
            continue
        if name in uses[name]:
            _extend(pod, field, setting, is_listed=name.startswith(prefixes))
        else:
            _replace(pod, field, setting, is_listed=name.startswith(prefixes))
    if any(map(env_references, pod.value(ENV) or ())):
        _warn_of_forward_references(pod, {name for name in settings if pod.changes_to(ENV(name))})


def _users_first(uses: dict[str, list[str]]) -> list[str]:
    """Order the settings. A new entry goes just before the first that uses it, so those must be in place already."""
    if not any(uses.values()):
        return list(uses)
    users: dict[str, list[str]] = {name: [] for name in uses}
    for name, used_names in uses.items():
        for used in used_names:
            if used in users and used != name:
                users[used].append(name)
    try:
        return list(TopologicalSorter(users).static_order())
    except CycleError:
        return list(users)


def _replace(pod: Pod, field: Field, setting: Setting, *, is_listed: bool) -> None:
    """Apply a setting in place of what the author gives. `is_listed` says that the envFrom may give the name."""
    if is_listed and setting.rank < Rank.AUTHOR:
        hides = f"{setting.cause} hides any {field.key} that the container's envFrom gives"
        pod.warn(f"{hides}. To keep yours, write it under env.", setting.cause)
    pod.set(field, setting.value, setting.cause)


def _extend(pod: Pod, field: Field, setting: Setting, *, is_listed: bool) -> None:
    """Apply a setting that refers to its own name, and so adds to what the author gives."""
    name, earlier, value = field.key, pod.changes_to(field), setting.value
    authors = earlier[0].old if earlier else pod.get(field)
    if authors or not is_listed:
        value = {"value": _with_own_value(name, value["value"], authors)}
    pod.set(field, value, setting.cause)
    if _OWN + name in env_references(value):
        pod.set(ENV(_OWN + name), authors, setting.cause)


def _with_own_value(name: str, text: str, authors: Json) -> str:
    """Fill in an entry's reference to its own name, as the entry replaces the one that it means."""
    own = f"$({_OWN}{name})" if dig(authors, ("valueFrom",)) else text_at(authors, "value")
    reference = re.escape(f"$({name})")
    # With nothing to fill in, a separator goes too, as an empty part of a search path means the working folder.
    pattern = reference if own else f":{reference}|{reference}:?"
    return re.sub(rf"(\$\$)|{pattern}", lambda match: match[1] or own, text)


def _warn_of_forward_references(pod: Pod, ours: set[str]) -> None:
    entries = pod.value(ENV) or ()
    to_come = {str(entry.get("name")) for entry in entries}
    for entry in entries:
        name = str(entry.get("name"))
        to_come.discard(name)
        for used in env_references(entry):
            if used in to_come and ours & {name, used}:
                pod.warn(f"env {name} uses {used}, which comes after it, so Kubernetes will not fill that in.")
