"""Compares the catalog in force with what the nodes and Kueue's flavors show, now and as remembered."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from webhook.cluster import fleet as stored_fleet
from webhook.diagnosis.doctor import Finding
from webhook.diagnosis.reader import Reader
from webhook.kube import selectors, tolerations
from webhook.kube.objects import Object
from webhook.kube.pods import MIG_PREFIX, NVIDIA
from webhook.kube.store import COLLECTIONS
from webhook.policy import candidates, findings, schema, sharing
from webhook.policy.catalog import Catalog
from webhook.policy.fleet import Fleet, Shape, Sight
from webhook.policy.platforms import MEMORY_LABEL, accelerator_labels
from webhook.policy.policy_set import PolicySet
from webhook.policy.seen_models import models_on
from webhook.text import listed


def check(reader: Reader, nodes: list[Object], policies: PolicySet) -> tuple[list[Finding], Object | None]:
    """Return the findings, and a catalog that matches the nodes if the one in force does not."""
    kinds = ("ResourceSlice", "DeviceClass", "ResourceFlavor")
    slices, classes, flavors = (reader.if_installed(COLLECTIONS[kind]) for kind in kinds)
    sight = Sight.of(nodes, slices, classes, flavors, policies.catalog.written_labels)
    sight = sight._replace(api_groups=stored_fleet.api_groups(reader.api))
    comparison = _Comparison(policies, (policies.fleet or Fleet()).after(sight, datetime.now(UTC).date()), sight)
    found = comparison.findings()
    if comparison.spec == policies.catalog.written:
        return found, None
    document = {"apiVersion": schema.API_VERSION, "kind": schema.CATALOG_KIND, "metadata": {"name": "cluster"}}
    return found, document | {"spec": comparison.spec}


class _Comparison:
    """The checks. Each that finds a difference mends `spec`, which starts as the written catalog."""

    def __init__(self, policies: PolicySet, fleet: Fleet, sight: Sight) -> None:
        self._policies, self._fleet, self._learns = policies, fleet, policies.fleet is not None
        self._now = Counter(shape for _, shape in sight.shapes())
        self._shapes = fleet.accelerator_shapes
        self.spec = dict(policies.catalog.written)
        # The replicas may be a moment behind the nodes.
        self._in_force = findings.completed(policies.catalog, fleet) if self._learns else policies.catalog
        self._catalog = self._in_force

    def findings(self) -> list[Finding]:
        found = list(self._platform())
        if not self._shapes:
            cause = "no node has had an accelerator; their pools may be at zero."
            return [*found, Finding("unknown", "nodes", "", cause)]
        return [*found, *self._models(), *self._devices(), *self._taints(), *self._sharing(), *self._flavors()]

    def _platform(self) -> Iterator[Finding]:
        """Go on with the right platform, so that one wrong key is not reported as many."""
        own, right = self._in_force.platform.name, findings.platform_of(self._fleet)
        if right is None:
            return
        if right == own:
            how = "as written" if self.spec.get("platform") or not self._learns else "as found"
            yield Finding("ok", "catalog", "platform", f"{own}, {how}")
            return
        spec = self._in_force.spec.model_copy(update={"platform": right})
        other = findings.completed(Catalog(spec, self._in_force.document), self._fleet if self._learns else None)
        by_own, by_other = (
            sum(bool(models_on(shape, catalog)) for shape in self._shapes) for catalog in (self._in_force, other)
        )
        fix = "Remove the key platform." if self._learns else f"Set platform: {right}."
        if by_own >= max(by_other, 1):
            said = f"{own} selects the nodes, but only the labels of {right} can bring a pool back from zero."
            yield Finding("warning" if right in self._fleet.marks else "ok", "catalog", "platform", said)
            return
        # With no such node to look at, a written platform may have labels that the admin gives the pools.
        is_certain = bool(self._shapes) or own != "eks"
        cause = f"the platform is {own}, but the nodes are labelled as on {right}. {fix}"
        yield Finding("fault" if is_certain else "warning", "catalog", "platform", cause)
        self._catalog, self.spec["platform"] = other, right
        if self._learns:
            del self.spec["platform"]

    def _models(self) -> Iterator[Finding]:
        catalog, counts, unknown = self._catalog, Counter[str](), Counter[str]()
        for shape in self._shapes:
            models = models_on(shape, catalog)
            counts.update({model.name: self._now[shape] for model in models})
            if not models:
                unknown[_describe(shape)] += self._now[shape]
        for name, number in counts.items():
            if catalog.models[name] not in catalog.available:
                yield Finding("warning", "catalog", name, f"on {number} nodes, but not in `available`.")
                self.spec["available"] = [*self.spec["available"], name]
            else:
                yield Finding("ok", "nodes", name, f"{number} nodes" if number else "seen before; its pool is at zero")
        for model in catalog.available:
            if catalog.lists_available and model.name not in counts:
                yield Finding("unknown", "nodes", model.name, "no node has had it; its pool may be at zero.")
        for description, number in (+unknown).items():
            fix = "Run GPU Feature Discovery, or add a model under `accelerators`."
            cause = f"{number} nodes match no model, so only a bare count reaches them. {fix}"
            yield Finding("warning", "catalog", description, cause)
        if unknown.total() and not self._learns:
            found_keys = findings.completed(catalog, self._fleet).found_keys
            if more := found_keys.get("accelerators"):
                self.spec["accelerators"] = more | (self.spec.get("accelerators") or {})

    def _devices(self) -> Iterator[Finding]:
        totals = Counter[str]()
        for shape in self._shapes:
            totals.update({resource: count * self._now[shape] for resource, count in shape.claimable})
        for resource, number in (+totals).items():
            has = f"{number} devices in ResourceSlices"
            if resource in self._fleet.served:
                yield Finding("ok", "devices", resource, f"{has}, which a DeviceClass serves")
            else:
                lack = f"but no DeviceClass has the extendedResourceName {resource}, so only a resource claim gets one"
                fix = "Before Kubernetes 1.36 that key needs the feature gate DRAExtendedResource."
                yield Finding(
                    "warning" if MIG_PREFIX in resource else "fault", "devices", resource, f"{has}, {lack}. {fix}"
                )

    def _taints(self) -> Iterator[Finding]:
        untolerated = Counter[tuple[str, ...]]()
        for shape in filter(self._now.get, self._shapes):
            models = models_on(shape, self._catalog)
            resource = candidates.taint_of(models[0].resource if models else (shape.devices or shape.claimable)[0][0])
            usual = candidates.tolerations_for(self._catalog, resource, selectors.term_of_labels(shape.label_values))
            held = [*self._catalog.tolerations, *usual, *(one for model in models for one in model.tolerations)]
            for taint in shape.taints:
                if not any(tolerations.tolerates(toleration, _as_json(taint)) for toleration in held):
                    untolerated[taint] += self._now[shape]
        for taint, number in untolerated.items():
            subject, have = tolerations.describe(_as_json(taint)), f"{number} accelerator nodes have this taint"
            if causes := _tolerating_causes(self._policies, _as_json(taint)):
                yield Finding("ok", "nodes", subject, f"{have}, which {causes[0]} tolerates.")
            else:
                cause = (
                    f"{have}, which the catalog does not tolerate. Add it, unless only some pods should get past it."
                )
                yield Finding("fault", "catalog", subject, cause)
                self.spec["tolerations"] = [*(self.spec.get("tolerations") or ()), _as_json(taint)]

    def _sharing(self) -> Iterator[Finding]:
        own, found = self._catalog.sharing, findings.findings_for(self._catalog, self._fleet)
        divisions = [keys for shape in self._shapes if (keys := findings.division_of(shape, self._fleet))]
        if own.by == sharing.KAI:
            yield self._labels_for_kai()
            return
        if not divisions:
            if own.is_stated:
                yield Finding("unknown", "sharing", own.by, "not checked, as no node has divided its cards.")
            return
        # The catalog's own system comes first, so that a cluster with two systems is not told to change.
        same = [keys for keys in divisions if keys["by"] == own.by] or divisions
        seen = max(same, key=lambda keys: keys.get("replicas", 0))
        lines: Object = {}
        if (own.by, own.replicas, own.is_renamed) != (seen["by"], seen.get("replicas", 1), "renamed" in seen):
            lines["sharing"] = seen
        if seen["by"] == sharing.MIG and found.mig_strategy not in (None, self._catalog.mig_strategy):
            lines["migStrategy"] = found.mig_strategy
        if seen["by"] == sharing.MIG and not self._learns:
            lines |= self._profiles(found.seen or {})
        have = f"nodes divide their cards by {seen['by']}"
        if lines:
            cause = f"{have}, and gpu-share may ask for what they lack. Set {listed(lines)} as in the catalog below."
            is_fault = own.is_stated and lines.keys() != {"accelerators"}
            yield Finding("fault" if is_fault else "warning", "sharing", own.by, cause)
            self.spec |= lines
        else:
            yield Finding("ok", "sharing", own.by, f"{have}.")

    def _labels_for_kai(self) -> Finding:
        with_gpus = [shape for shape in self._shapes if NVIDIA in self._fleet.offered_by(shape)]
        if lacking := sum(self._now[shape] for shape in with_gpus if MEMORY_LABEL not in shape.label_values):
            lack = f"{lacking} GPU nodes lack the label {MEMORY_LABEL}, so KAI places no share on them"
            return Finding("fault", "sharing", sharing.KAI, f"{lack}. Run GPU Feature Discovery, or label them in MiB.")
        return Finding("ok", "sharing", sharing.KAI, f"the GPU nodes have the label {MEMORY_LABEL}, which KAI needs.")

    def _profiles(self, seen: Mapping[str, tuple[str, ...]]) -> Object:
        """Return the lines that list the slices which exist, for replicas that do not look."""
        catalog = self._catalog
        written = {
            catalog.find(name).name if catalog.knows(name) else name: entry
            for name, entry in (self.spec.get("accelerators") or {}).items()
        }
        changed = {
            name: (written.get(name) or {}) | {"migProfiles": list(profiles)}
            for name, profiles in seen.items()
            if name in catalog.models and set(profiles) != set(catalog.models[name].mig_profiles)
        }
        return {"accelerators": written | changed} if changed else {}

    def _flavors(self) -> Iterator[Finding]:
        """Find the flavors on which Kueue may admit a request for a model that they do not have."""
        catalog = self._catalog
        by_shape = {shape: models_on(shape, catalog) for shape in self._shapes}
        every = dict.fromkeys(model for models in by_shape.values() for model in models)
        for name, labels in sorted(self._fleet.flavors.items()):
            term = selectors.term_of_labels(labels)
            selected = (shape for shape in self._shapes if not selectors.unmet(term, shape.label_values))
            held = {model for shape in selected for model in by_shape[shape]}
            if not labels or len(held) != 1:
                continue
            (model,) = held
            others = (one for one in every if one is not model)
            mistaken = [
                one.name for one in others if selectors.compatible(term, one.labels + catalog.off_other_flavors([one]))
            ]
            if not mistaken:
                yield Finding("ok", "kueue", f"flavor {name}", f"Kueue can tell that it has {model.name}")
                continue
            label_it = f"Give the flavor the label {model.labels[0].key}: {' or '.join(model.labels[0].values)}"
            yield Finding(
                "fault",
                "kueue",
                f"flavor {name}",
                f"its nodes have only {model.name}, but it selects them by {listed(labels)}, which raypolicy's "
                f"affinity does not use. Kueue may admit a request for {listed(mistaken)} on it, which then stays "
                f"Pending and holds the quota. {label_it}{'' if self._learns else ', or turn on watchCluster'}.",
            )


def _as_json(taint: tuple[str, ...]) -> Object:
    return {key: value for key, value in zip(("key", "value", "effect"), taint, strict=True) if value}


def _describe(shape: Shape) -> str:
    labels = [f"{key}={value}" for key, value in shape.label_values.items() if key in accelerator_labels()]
    return listed(labels or dict(shape.devices + shape.claimable))


def _tolerating_causes(policies: PolicySet, taint: Object) -> list[str]:
    enforcing = (policy for policy in policies.policies if not policy.audit)
    sections = (section for policy in enforcing for section in policy.all_sections)
    held = (entry for section in sections for entry in section.tolerations)
    return [cause for toleration, cause in held if tolerations.tolerates(toleration, taint)]
