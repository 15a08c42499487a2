"""Everything that the policies and annotations want for one pod, with precedence settled among them.

What is left to each mutation is to weigh a setting against the pod's own value: see `Rank`.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from webhook.kube.fields import Field, FieldKind
from webhook.kube.objects import Object
from webhook.notes import Cause, Note
from webhook.policy.catalog import Catalog, Model
from webhook.policy.rules import AllowedAccounts, AllowedModels, Cap, Policy
from webhook.policy.settings import Layer, Setting, merge_scopes
from webhook.rank import Rank


class Grant(NamedTuple):
    """What is known of the accelerators that were chosen for a pod."""

    cause: Cause
    rank: Rank
    # Those that it may get. None if that is any, and empty if it gets no accelerator.
    models: tuple[Model, ...] | None = None
    gpu_bytes: int | None = None

    @property
    def ray_type(self) -> str | None:
        types = {model.ray_type for model in self.models or ()}
        return types.pop() if len(types) == 1 else None

    @property
    def neuron_cores(self) -> int | None:
        """On each device, by the smallest model."""
        return min((model.neuron_cores or 0 for model in self.models or ()), default=0) or None

    def rules_out(self, authors_type: str) -> bool:
        """Whether it replaces a type that the pod's author gave Ray."""
        if self.models is None or self.rank < Rank.AUTHOR:
            return False
        return not any(authors_type in (model.ray_type, model.name, *model.aliases) for model in self.models)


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
    # About settings that lost to another that their author may not know of.
    warnings: tuple[Note, ...] = ()
    # The account that the autoscaler's RoleBinding already names, which can no longer change.
    bound_account: str | None = None
    cpu_limit_is_derived: bool = False
    grant: Grant | None = None
    # The size in bytes that Ray's object store must be given.
    object_store: tuple[int, Cause] | None = None

    def fields(self, kind: FieldKind) -> list[tuple[Field, Setting]]:
        """The settings that are values for fields of one kind."""
        return [(key, setting) for key, setting in self.settings.items() if type(key) is Field and key.kind is kind]

    def with_annotations(self, layer: Layer) -> "Plan":
        settings, warnings = self.settings.copy(), list(self.warnings)
        for key, setting in layer.items():
            if key not in settings or setting.rank > settings[key].rank:
                settings[key] = setting
            elif setting.value != settings[key].value:
                warnings.append(setting.note(f"no effect, as it is overridden by {settings[key]}."))
        return self._replace(settings=settings, warnings=tuple(warnings))


@lru_cache(maxsize=4096)
def plan_for(policies: tuple[Policy, ...], role: str, group: str, catalog: Catalog) -> Plan:
    """`policies` are the ones that match, weakest first."""
    by_policy = [policy.sections(role, group) for policy in policies]
    sections = [section for own in by_policy for section in own]
    sources = [merge_scopes(section.defaults for section in own) for own in by_policy]
    sources += [merge_scopes(section.overrides for section in own) for own in by_policy]
    layers = [layer for section in sections for layer in (section.defaults, section.overrides)]
    settings = _strongest(sources)
    return Plan(
        catalog=catalog,
        settings=settings,
        warnings=tuple(_clashes_of_presets(sources, settings)),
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


def _clashes_of_presets(sources: Iterable[Layer], settings: Layer) -> Iterator[Note]:
    """Their order in the annotation does not count, which is not what their user would guess."""
    for key, setting in ((key, setting) for source in sources for key, setting in source.items()):
        winner = settings[key]
        if setting.rank is winner.rank is Rank.PRESET and setting.value != winner.value:
            yield Note(f"two presets set the same thing: {winner} beats {setting}, by priority and then by name.")
