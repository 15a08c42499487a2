"""Prints the rules and match conditions of the chart's own entries. `make schemas` runs this.

Those entries serve until a replica has written its own, so they know no policy and no controller's name.
"""

import yaml

from webhook.cluster.entries import conditions
from webhook.cluster.entries.conditions import KindConditions, all_of, any_of
from webhook.cluster.entries.configurations import rule_for
from webhook.cluster.entries.general import GeneralConditions
from webhook.kinds import BUNDLED, WRAPPERS

HEADER = "# Made by `make schemas` from webhook/kinds/kinds.yaml.\n"
_MAY_UPDATE = "authorizer.group(request.resource.group).resource(%s).check('update').allowed()"
# Whoever may update a resource that does not exist has a wildcard.
IS_FROM_CONTROLLER = all_of(
    _MAY_UPDATE % "request.resource.resource).subresource('status'", "!" + _MAY_UPDATE % "'no-such-resource'"
)


def workloads_of(family):
    edited, asks, recorded, wrapped = [], [], [], []
    for resource in family.resources.values():
        kind, is_kind = KindConditions(family, resource, relays=False), f"request.kind.kind == '{resource.kind}'"
        edited.append(f"{is_kind} && {kind.is_new_or_edited()}")
        asks.append(f"{is_kind} && {kind.anywhere_in_either(conditions.asks_or_has_record('part'))}")
        recorded.append(f"{is_kind} && {kind.had_record()}")
        wrapped.append(kind.is_wrapped())
    # For brevity, every wrapper that holds such a workload counts as asking.
    in_wrapper = f"request.kind.kind == '{WRAPPERS.kind}' && {any_of(*wrapped)}"
    return {
        "rules": [rule_for(resource, "CREATE", "UPDATE") for resource in family.resources.values()],
        "isNewOrEdited": any_of(*edited, in_wrapper),
        "hadRecord": any_of(*recorded),
        "asks": any_of(*asks, in_wrapper),
    }


def general_workloads_of(family):
    """The replicas alone send these. The chart needs only its rights, and its guard against syncs."""
    [(key, resource)] = family.resources.items()
    kind, is_kind = GeneralConditions(BUNDLED.kinds[key]), f"request.kind.kind == '{resource.kind}'"
    return {
        "rules": [rule_for(resource, "CREATE", "UPDATE")],
        "isNewOrEdited": f"{is_kind} && {kind.is_new_or_edited()}",
        "hadRecord": f"{is_kind} && {kind.had_record()}",
    }


def row_of(family):
    if family.is_general:
        return general_workloads_of(family) if family.admits_workloads else {}
    labels = family.labels
    is_pod = f"object.metadata.?labels[?'{labels.role}'].orValue('') in {conditions.literal(labels.roles)}"
    return {"isPod": is_pod} | (workloads_of(family) if family.admits_workloads else {})


def table():
    families = {name: row_of(family) for name, family in BUNDLED.families.items()}
    shared = {
        "podAsks": conditions.asks("object"),
        "isFromController": IS_FROM_CONTROLLER,
        "isRelayed": conditions.is_relayed(),
        "undoesStandIn": all_of(
            "request.operation == 'UPDATE'", "!has(object.metadata.deletionTimestamp)", conditions.undoes_stand_in()
        ),
        "wrappers": rule_for(WRAPPERS, "CREATE"),
    }
    return HEADER + yaml.dump(shared | {"families": families}, Dumper=_Dumper, sort_keys=False, default_flow_style=None)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value or len(value) > 60 else style)


if __name__ == "__main__":
    print(table(), end="")
