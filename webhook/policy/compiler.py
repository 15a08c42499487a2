"""Turns a valid RayPolicy document into the form that requests are answered from."""

from pydantic.alias_generators import to_camel

from webhook.files.source import Problem
from webhook.kube import quantity
from webhook.kube.fields import NODE_SELECTOR
from webhook.kube.objects import Path, dig
from webhook.kube.selectors import Requirement, term_of_labels
from webhook.notes import Cause
from webhook.policy import schema, settings
from webhook.policy.annotations import size_warning
from webhook.policy.catalog import Catalog, Model
from webhook.policy.documents import Document
from webhook.policy.rules import AllowedAccounts, AllowedModels, Cap, Patterns, Policy, Section
from webhook.policy.settings import RESOURCES, Layer, Setting
from webhook.rank import Rank

_SIZES = ("memory", "ephemeralStorage", "shm")
_COLLECTIONS = ("limitRatio", "nodeSelector", "tolerations")


class Compiler:
    """Compiles one policy, and gathers its problems and the place of each cause."""

    def __init__(self, document: Document, source: schema.RayPolicy, catalog: Catalog) -> None:
        self._document = document
        self._name = source.metadata.name
        self._spec = source.spec
        self._catalog = catalog
        self.places: dict[str, str] = {}
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []

    def compile(self) -> Policy:
        spec, match = self._spec, self._spec.match
        expressions = match.pod_selector.match_expressions
        roles = {"all": spec.all, "head": spec.head, "worker": spec.worker}
        groups = [
            (Patterns([name]), self._section(("groups", name), each)) for name, each in spec.groups.items() if each
        ]
        return Policy(
            name=self._name,
            place=self._document.place(("metadata", "name")),
            apply=spec.apply,
            audit=spec.mode == "audit",
            priority=spec.priority,
            namespaces=None if match.namespaces is None else Patterns(match.namespaces),
            excluded=Patterns(match.exclude_namespaces),
            selector=term_of_labels(match.pod_selector.match_labels)
            + tuple(Requirement(each.key, each.operator, tuple(each.values)) for each in expressions),
            target_namespace=spec.target_namespace,
            allowed_targets=Patterns(spec.allow_target_namespaces),
            roles={role: self._section((role,), section) for role, section in roles.items() if section},
            groups=tuple(sorted(groups, key=lambda group: (not group[0].has_globs, len(group[0].written[0])))),
        )

    def _section(self, path: Path, source: schema.Section) -> Section:
        section = Section()
        weak = Rank.PRESET if self._spec.apply == "byName" else Rank.DEFAULT
        if source.defaults:
            section.defaults = self._layer((*path, "defaults"), source.defaults, weak, section)
        if source.overrides:
            section.overrides = self._layer((*path, "overrides"), source.overrides, Rank.OVERRIDE, section)
        if source.allow:
            self._bounds((*path, "allow"), source.allow, section)
        return section

    def _layer(self, path: Path, source: schema.Settings, rank: Rank, section: Section) -> Layer:
        layer: Layer = {}

        def put(key: str, value: object, *steps: str) -> None:
            typed = dig(self._document.data, ("spec", *path, *steps))
            text = f"[{', '.join(typed)}]" if isinstance(typed, list) else typed
            layer[key] = Setting(value, rank, self._cause((*path, *steps)), text)

        for name, value in source:
            key = to_camel(name)
            if value is None or key in _COLLECTIONS:
                continue
            if key == "accelerator":
                value = self._models((*path, key), value.models), value.number
            put(RESOURCES.get(key, key), value, key)
            self._check_size((*path, key))
        for name in sorted(source.limit_ratio.model_fields_set):
            key = to_camel(name)
            put(settings.ratio_key(RESOURCES[key]), getattr(source.limit_ratio, name), "limitRatio", key)
        for label, text in source.node_selector.items():
            put(NODE_SELECTOR(label), text, "nodeSelector", label)
        section.tolerations += ((each.to_json(), self._cause((*path, "tolerations"))) for each in source.tolerations)
        try:
            return settings.combine_accelerator(layer)
        except ValueError as error:
            self.problems.append(self._document.problem(("spec", *path, "accelerator"), str(error)))
            return layer

    def _bounds(self, path: Path, source: schema.Allow, section: Section) -> None:
        for name, most in source.max:
            if most is not None:
                key = to_camel(name)
                amount = most * quantity.UNIT if key == "accelerators" else most
                section.caps.append(Cap(RESOURCES.get(key, key), amount, self._cause((*path, "max", key))))
                self._check_size((*path, "max", key))
        if source.accelerators is not None:
            where = (*path, "accelerators")
            section.models = AllowedModels(self._models(where, tuple(source.accelerators)), self._cause(where))
        if source.service_accounts is not None:
            section.accounts = AllowedAccounts(tuple(source.service_accounts), self._cause((*path, "serviceAccounts")))

    def _models(self, path: Path, names: tuple[str, ...]) -> tuple[Model, ...]:
        try:
            return self._catalog.find_all(names)
        except ValueError as error:
            self.problems.append(self._document.problem(("spec", *path), str(error)))
            return ()

    def _check_size(self, path: Path) -> None:
        typed = dig(self._document.data, ("spec", *path))
        if path[-1] in _SIZES and (warning := size_warning(typed if isinstance(typed, list) else [typed])):
            self.warnings.append(self._document.problem(("spec", *path), warning))

    def _cause(self, path: Path) -> Cause:
        cause = Cause(f"policy {self._name} ({'.'.join(map(str, path))})")
        self.places[cause] = self._document.place(("spec", *path))
        return cause
