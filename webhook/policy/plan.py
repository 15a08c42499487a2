"""Everything that the policies and annotations want for one pod, with precedence settled among them.

What is left to each mutation is to weigh a setting against the pod's own value: see `Rank`.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from webhook.kube.fields import Field, FieldKind
from webhook.kube.objects import Object
from webhook.notes import Cause
from webhook.policy.catalog import Catalog
from webhook.policy.rules import AllowedAccounts, AllowedModels, Cap, Policy
from webhook.policy.settings import Layer, Setting, merge_scopes


class Grant(NamedTuple):
    """What is known of the accelerators that were chosen for a pod."""

    gpu_bytes: int | None
    ray_type: str | None
    cause: Cause


class Plan(NamedTuple):
    """The settings and bounds for one pod, and what the mutations have settled so far."""

    catalog: Catalog
    settings: Layer
    tolerations: tuple[tuple[Object, Cause], ...]
    caps: tuple[Cap, ...]
    allowed_models: tuple[AllowedModels, ...]
    allowed_accounts: tuple[AllowedAccounts, ...]
    # The accounts that these policies choose themselves.
    chosen_accounts: frozenset[str]
    # The account that the autoscaler's RoleBinding already names, which can no longer change.
    bound_account: str | None = None
    cpu_limit_is_derived: bool = False
    grant: Grant | None = None

    def fields(self, kind: FieldKind) -> list[tuple[Field, Setting]]:
        """The settings that are values for fields of one kind."""
        return [(key, setting) for key, setting in self.settings.items() if type(key) is Field and key.kind is kind]

    def with_annotations(self, layer: Layer) -> "Plan":
        settings = self.settings.copy()
        for key, setting in layer.items():
            if key not in settings or setting.rank > settings[key].rank:
                settings[key] = setting
        return Plan(self.catalog, settings, *self[2:])


@lru_cache(maxsize=4096)
def plan_for(policies: tuple[Policy, ...], role: str, group: str, catalog: Catalog) -> Plan:
    """`policies` are the ones that match, weakest first."""
    by_policy = [policy.sections(role, group) for policy in policies]
    sections = [section for own in by_policy for section in own]
    sources = [merge_scopes(section.defaults for section in own) for own in by_policy]
    sources += [merge_scopes(section.overrides for section in own) for own in by_policy]
    layers = [layer for section in sections for layer in (section.defaults, section.overrides)]
    return Plan(
        catalog=catalog,
        settings=_strongest(sources),
        tolerations=tuple(toleration for section in sections for toleration in section.tolerations),
        caps=tuple(cap for section in sections for cap in section.caps),
        allowed_models=tuple(section.models for section in sections if section.models),
        allowed_accounts=tuple(section.accounts for section in sections if section.accounts),
        chosen_accounts=frozenset(layer["serviceAccount"].value for layer in layers if "serviceAccount" in layer),
    )


def _strongest(sources: Iterable[Layer]) -> Layer:
    settings: Layer = {}
    for source in sources:
        for key, setting in source.items():
            if key not in settings or setting.rank >= settings[key].rank:
                settings[key] = setting
    return settings
