"""Everything that the policies and annotations want for one pod, with precedence settled among them.

What is left to each mutation is to weigh a setting against the pod's own value: see `Setting.beats`.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from webhook.kube.objects import Object
from webhook.policy.catalog import Catalog
from webhook.policy.rules import AllowedAccounts, AllowedModels, Cap, Policy
from webhook.policy.settings import Layer, Rank, merge_scopes


class Plan(NamedTuple):
    catalog: Catalog
    settings: Layer
    tolerations: tuple[tuple[Object, str], ...]
    caps: tuple[Cap, ...]
    allowed_models: tuple[AllowedModels, ...]
    allowed_accounts: tuple[AllowedAccounts, ...]
    # The accounts that these policies choose themselves.
    chosen_accounts: frozenset[str]

    def with_annotations(self, layer: Layer) -> "Plan":
        settings = self.settings.copy()
        for key, setting in layer.items():
            if key not in settings or settings[key].rank is not Rank.OVERRIDE:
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
