"""The models that a cluster knows and offers, and how its platform labels and taints the nodes that have them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import NamedTuple

from webhook.kube.objects import Object, map_at
from webhook.kube.pods import MIG_PREFIX, NEURON_CORE, NEURON_DEVICES, NVIDIA, TIME_SHARE
from webhook.kube.selectors import Requirement, Term, term_of_labels
from webhook.policy.documents import Document
from webhook.policy.models import Model, bundled_model, bundled_spellings, changed_by, fold
from webhook.policy.platforms import INSTANCE_TYPE_LABELS, accelerator_labels, bundled, bundled_by_label, platforms
from webhook.policy.schema import CatalogSpec, ModelSpec, SharingSpec
from webhook.policy.sharing import MIG, Portion, Sharing
from webhook.text import did_you_mean, listed, shown

# NVIDIA's names for the cards that come with its Grace processor.
_WITH_ARM = re.compile(r"G[HB][0-9]")
_OTHER_DEVICES = frozenset({TIME_SHARE, NEURON_CORE, *NEURON_DEVICES})


class FlavorLabel(NamedTuple):
    """A label of one of Kueue's flavors, and the models on the nodes that have it."""

    key: str
    value: str
    models: frozenset[str]
    # If not, a model that was never seen may yet come with the label.
    fixes_model: bool


class Findings(NamedTuple):
    """What a cluster's nodes and flavors show. `findings.py` works it out."""

    # Keys of an AcceleratorCatalog, for where the written one lacks them.
    platform: str | None = None
    mig_strategy: str | None = None
    sharing: SharingSpec | None = None
    accelerators: Mapping[str, ModelSpec] = {}
    # Each model that a node has had, with its MIG slices. None where no cluster was looked at.
    seen: Mapping[str, tuple[str, ...]] | None = None
    flavor_labels: tuple[FlavorLabel, ...] = ()
    # The models that a node has offered without HAMi or Volcano.
    unshared: frozenset[str] = frozenset()
    # By model, the products of its nodes that offer parts as whole cards, with no label of the platform's for that.
    divided: Mapping[str, tuple[str, ...]] = {}
    # By model, the most time shares that a card of it has had.
    replicas: Mapping[str, int] = {}
    # As `Fleet.aliases`.
    aliases: Mapping[str, str] = {}


class Catalog:
    """The bundled models on one platform, changed by what was found in a cluster and then by an AcceleratorCatalog."""

    def __init__(self, spec: CatalogSpec, document: Document | None = None, found: Findings | None = None) -> None:
        """Build the catalog. A name in `available` that no model has is left out here, and reported by the loader."""
        self.spec, self.document, self.found = spec, document, found or Findings()
        found, given = self.found, spec.model_fields_set
        self.platform = platforms()[spec.platform if "platform" in given else found.platform or spec.platform]
        self.mig_strategy = spec.mig_strategy if "mig_strategy" in given else found.mig_strategy or spec.mig_strategy
        self.sharing = Sharing(spec.sharing or found.sharing, is_stated=spec.sharing is not None)
        self.tolerations = tuple(toleration.to_json() for toleration in spec.tolerations)
        self.models = {name: bundled_model(name, self.platform) for name in bundled()["models"]}
        self._names = dict(bundled_spellings())
        for written, changes in (*found.accelerators.items(), *spec.accelerators.items()):
            name = self._names.setdefault(fold(written), written)
            is_on_arm = written in found.accelerators and bool(_WITH_ARM.match(name))
            model = self.models.get(name) or Model(name, is_by_name_only=is_on_arm)
            self.models[name] = model = changed_by(model, changes, self.platform)
            self._names |= dict.fromkeys(map(fold, changes.aliases), name)
            if model.labels:
                for value in model.labels[0].values:
                    self._names.setdefault(fold(value), name)
        seen = (self.models[name] for name in self.models if name in (found.seen or ()))
        self.seen = tuple(sorted(seen, key=lambda model: model.sold_bytes or 0))
        self.lists_available = spec.available is not None
        preferred_first = [*(model.name for model in self.seen), *self.models]
        names = preferred_first if spec.available is None else map(self._names.get, map(fold, spec.available))
        self.available = tuple(self.models[name] for name in dict.fromkeys(names) if name)
        self._resources = {model.resource for model in self.models.values()} | _OTHER_DEVICES
        self._on_instance_type = lru_cache(maxsize=1024)(self._find_instance_type)

    @property
    def written(self) -> Object:
        return map_at(self.document and self.document.data, "spec")

    @property
    def written_labels(self) -> set[str]:
        """The keys of the node labels that the written models have."""
        return {key for model in self.spec.accelerators.values() for key in model.node_labels or ()}

    def with_findings(self, found: Findings) -> "Catalog":
        return Catalog(self.spec, self.document, found)

    @property
    def found_keys(self) -> Object:
        """The keys that were found and are not written, as an AcceleratorCatalog would have them."""
        found, written = self.found, {self.find(name): spec for name, spec in self.spec.accelerators.items()}
        keys: Object = {"platform": found.platform, "migStrategy": found.mig_strategy}
        keys["sharing"] = found.sharing and found.sharing.model_dump(by_alias=True, exclude_unset=True)
        keys = {key: value for key, value in keys.items() if value and self.written.get(key) is None}
        for name, spec in found.accelerators.items():
            own = written.get(self.find(name), ModelSpec()).to_json()
            entry = {key: value for key, value in spec.to_json().items() if value and not own.get(key)}
            sizes = {"memory": spec.memory, "usableMemory": spec.usable_memory}
            entry |= {key: size.text for key, size in sizes.items() if size and key in entry}
            if entry:
                keys.setdefault("accelerators", {})[name] = entry
        return keys

    def knows(self, spelling: str) -> bool:
        """Whether a name, an alias or a label value stands for a model."""
        return fold(spelling) in self._names

    def find(self, spelling: str) -> Model:
        """Return the model that a spelling stands for, or raise a ValueError that lists the cluster's models."""
        name = self._names.get(fold(spelling))
        if name is None:
            hint = did_you_mean(spelling, self.models)
            raise ValueError(f"unknown model {shown(spelling)}.{hint} {self.offer}")
        return self.models[name]

    def find_exactly(self, spelling: str) -> Model:
        """Find a model as `find` does, but keep a name such as H100-MEGA to its own nodes."""
        return self._variants.get(fold(spelling)) or self.find(spelling)

    @cached_property
    def _variants(self) -> dict[str, Model]:
        found: dict[str, Model] = {}
        for name, entry in bundled()["models"].items():
            model = self.models[name]
            for value, names in entry.get("variants", {}).items():
                if model.labels and value in model.labels[0].values:
                    labels = (model.labels[0]._replace(values=(value,)), *model.labels[1:])
                    variant = replace(model, name=names[0], labels=labels, variant_of=model)
                    found |= dict.fromkeys(map(fold, (value, *names)), variant)
        return found

    def find_all(self, spellings: Iterable[str], *, exactly: bool = False) -> tuple[Model, ...]:
        return tuple(dict.fromkeys(map(self.find_exactly if exactly else self.find, spellings)))

    @cached_property
    def selectable(self) -> list[str]:
        """The names of the available models whose node labels are known."""
        return [model.name for model in self.available if model.labels]

    def on_offer(self, models: Iterable[Model]) -> list[Model]:
        """Return the models to suggest: those that have been seen, unless none has or `available` is written."""
        models = list(models)
        return models if self.lists_available else [model for model in models if model in self.seen] or models

    @property
    def offer(self) -> str:
        """The sentence that says which models can be had."""
        if self.lists_available or self.seen:
            offered = self.on_offer(self.find_all(self.selectable))
            return f"This cluster offers {listed(model.name for model in offered)}."
        lack = "" if self.found.seen is None else "No node of this cluster has had a known model yet. "
        return f"{lack}`raypolicy accelerators` lists the known models."

    def portions(self, models: Iterable[Model], need: int | None = None) -> list[tuple[Model, Portion]]:
        """List the parts of the models that have `need` bytes: slices smallest first, shares in the models' order.

        If a slice that fits is known to exist, only such slices are listed.
        """
        offers = [
            (model, portion)
            for model in models
            if model.resource == NVIDIA
            for portion in self.sharing.portions(
                model.usable_bytes or 0, model.mig_profiles, self.replicas_of(model), need
            )
        ]
        if self.sharing.by != MIG:
            return offers
        existing = [
            (model, portion) for model, portion in offers if portion.profile in self._slices.get(model.base, ())
        ]
        return sorted(existing or offers, key=lambda offer: offer[1])

    def replicas_of(self, model: Model) -> int:
        """Return the time shares of one card."""
        usual = self.sharing.replicas
        return usual if self.sharing.is_stated else self.found.replicas.get(model.base.name, usual)

    @cached_property
    def _slices(self) -> dict[Model, Collection[str]]:
        if not any((self.found.seen or {}).values()):
            return {}
        written = {self.find(name): spec.mig_profiles for name, spec in self.spec.accelerators.items()}
        seen: dict[Model, Collection[str]] = {model: (self.found.seen or {})[model.name] for model in self.seen}
        return seen | {model: profiles for model, profiles in written.items() if profiles is not None}

    def implied_by(self, requirement: Requirement) -> set[Model] | None:
        """Return the models on the nodes that meet a requirement, if it names instance types or models."""
        key = requirement.key
        if requirement.operator != "In" or not (key in INSTANCE_TYPE_LABELS or key in accelerator_labels()):
            return None
        found = [self.with_label(key, value) for value in requirement.values]
        return set().union(*found) if found and all(found) else None

    def with_label(self, key: str, value: str) -> set[Model]:
        """Return the models whose nodes are known by a label. A platform may give two models one label."""
        if own := self._by_label.get((key, value)):
            return own
        if key in INSTANCE_TYPE_LABELS:
            return self._on_instance_type(value[:63].lower())
        return {self.models[name] for name in bundled_by_label().get((key, value), ())}

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], set[Model]]:
        found: dict[tuple[str, str], set[Model]] = {}
        for model in (model for model in self.models.values() if model.labels):
            for value in model.labels[0].values:
                found.setdefault((model.labels[0].key, value), set()).add(model)
        return found

    def _find_instance_type(self, name: str) -> set[Model]:
        return {model for model in self.models.values() if any(fnmatchcase(name, one) for one in model.instance_types)}

    def off_other_flavors(self, models: Collection[Model]) -> Term:
        """Return the requirements by which Kueue skips the flavors that have none of some models.

        Kueue compares only the label keys that a flavor has. `NotIn` shuts out no pool that was never seen.
        """
        names, is_seen = {model.base.name for model in models}, any(model.base in self.seen for model in models)
        others: dict[str, list[str]] = {}
        for label in self.found.flavor_labels:
            if label.models.isdisjoint(names) and (label.fixes_model or is_seen):
                others.setdefault(label.key, []).append(label.value)
        return tuple(Requirement(key, "NotIn", tuple(values)) for key, values in others.items())

    def is_accelerator(self, resource: str) -> bool:
        """Whether a resource counts whole devices or MIG slices."""
        return resource in self._resources or resource.endswith("/gpu") or resource.startswith(MIG_PREFIX)

    def selects_accelerator(self, requirement: Requirement) -> bool:
        """Whether a requirement asks for a certain accelerator, as opposed to avoiding some."""
        if requirement.key in accelerator_labels():
            return requirement.needs_label
        # A custom label may be a general one, such as the instance type, so only the catalog's values count.
        known = self._custom_values.get(requirement.key)
        return known is not None and requirement.operator == "In" and known.issuperset(requirement.values)

    def knows_taint(self, toleration: Object) -> bool:
        """Whether a toleration is for a taint that only nodes with accelerators have."""
        key = toleration.get("key") or ""
        (requirement,) = term_of_labels({key: toleration.get("value")})
        own = (*self.tolerations, *self.platform.tolerations)
        return (
            self.is_accelerator(key)
            or self.selects_accelerator(requirement)
            or any(key == other.get("key") and toleration.get("value") == other.get("value") for other in own)
        )

    @cached_property
    def _custom_values(self) -> dict[str, set[str]]:
        known: dict[str, set[str]] = {}
        for model in self.models.values():
            for requirement in model.labels:
                known.setdefault(requirement.key, set()).update(requirement.values)
        return known
