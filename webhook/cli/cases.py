"""Reads a platform team's test cases, and finds where a result differs from what a case expects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from webhook import families
from webhook.cli import inputs
from webhook.cli.output import cell
from webhook.engine import Outcome, render
from webhook.engine.match import Matcher
from webhook.files import nodes, source
from webhook.files.manifests import ManifestFile
from webhook.files.source import InputError
from webhook.hardware import holding
from webhook.hardware.placement import Placement, admits
from webhook.kinds import FIELD_KINDS, field_named
from webhook.kinds.pod_sets import HEAD, WORKER, WORKLOAD, PodSet, faults_in
from webhook.kube import quantity, selectors
from webhook.kube.editor import Editor
from webhook.kube.fields import ENV, LIMITS, REQUESTS, REQUIRED
from webhook.kube.objects import Json, Object, as_text, dig, text_at
from webhook.kube.store import Manifests
from webhook.mutations import shm
from webhook.mutations.pod import Pod
from webhook.policy import candidates, schema
from webhook.policy.documents import Document
from webhook.policy.loader import TEST_KIND
from webhook.policy.namespaces import Namespace
from webhook.policy.policy_set import PolicySet
from webhook.policy.rules import SUBMITTER
from webhook.record.resource import ResourceDraft, can_open
from webhook.text import did_you_mean, listed

_DERIVED_FIELDS = ("shm", "models")
_ROLES = (HEAD, WORKER, SUBMITTER)
_ABSENT = "absent"


class Expectation(schema.Strict):
    """What a case expects: a refusal, or warnings and the fields of each role and group."""

    refused: list[schema.Text] | schema.Text | None = None
    warnings: list[schema.Text] = Field(default_factory=list)
    audit: list[schema.Text] = Field(default_factory=list)
    namespace: schema.Text | None = None
    unchanged: bool = False
    workload: dict[str, Any] = Field(default_factory=dict)
    head: dict[str, Any] = Field(default_factory=dict)
    worker: dict[str, Any] = Field(default_factory=dict)
    submitter: dict[str, Any] = Field(default_factory=dict)
    groups: dict[str, dict[str, Any]] = Field(default_factory=dict)


class CaseSpec(schema.Strict):
    """A manifest, the circumstances in which the manifest is judged, and the expected result."""

    manifest: Any
    namespace: schema.Text | None = None
    namespace_labels: dict[str, schema.Text] | None = None
    name: schema.Text | None = None
    labels: dict[str, schema.Text] = Field(default_factory=dict)
    annotations: dict[str, schema.Text] = Field(default_factory=dict)
    expect: Expectation


class RayPolicyTest(schema.Strict):
    """The document that holds one test case."""

    api_version: Literal["raypolicy.dev/v1"]
    kind: Literal["RayPolicyTest"]
    metadata: schema.Metadata
    spec: CaseSpec


@dataclass(frozen=True)
class Case:
    """A valid test case, with its manifest's file read."""

    name: str
    document: Document
    # The manifest, and the other objects in its file, such as its claims.
    objects: Sequence[Object]
    spec: CaseSpec

    def manifest(self, policies: PolicySet) -> Object:
        """Return the one workload, annotated. A file may have a general object beside it, such as a Redis."""
        table = families.table_for(policies)
        judged = [(one, kind) for one in self.objects if (kind := table.find(one) or table.pod_set_of(one))]
        wrappers = [one for one in self.objects if table.wrapped_in(one)]
        found = wrappers + [one for one, kind in judged if not kind.family.is_general] or [one for one, _ in judged]
        if len(found) != 1:
            cause = f"it must hold one workload or pod, not {len(found)}. Give a file's path or the object itself."
            raise InputError([self.document.problem(("spec", "manifest"), cause)])
        return inputs.with_parts_edited(found[0], self._with_metadata, table)

    def _with_metadata(self, content: Object) -> Object:
        editor = Editor(content)
        if self.spec.name:
            editor.set(("metadata", "name"), self.spec.name)
        for part, entries in (("labels", self.spec.labels), ("annotations", self.spec.annotations)):
            for key, text in entries.items():
                editor.set(("metadata", part, key), text)
        return editor.document

    def failures(self, policies: PolicySet) -> list[str]:
        """Judge the manifest, and word each way in which the result differs from the expectation."""
        if self.spec.namespace_labels is not None:
            policies = policies.with_namespaces(partial(Namespace.of, labels=self.spec.namespace_labels))
        policies = policies.with_store(Manifests(self.objects, policies.store))
        outcome, expect = inputs.decide_on(self.manifest(policies), policies, self.spec.namespace), self.spec.expect
        found = _missing("warning", expect.warnings, outcome.warnings) + _missing("audit", expect.audit, outcome.audit)
        if expect.refused is not None:
            texts = [expect.refused] if isinstance(expect.refused, str) else expect.refused
            if not outcome.problems:
                return [*found, "expected a refusal, but it was accepted"]
            return found + _missing("refusal", texts, outcome.problems)
        if outcome.problems:
            return found + [f"expected it to be accepted, but it was refused: {one}" for one in outcome.problems]
        if expect.namespace and expect.namespace != outcome.namespace:
            found.append(f"namespace: expected {expect.namespace}, got {outcome.namespace}")
        if expect.unchanged and (patch := outcome.patch()):
            found.append(f"expected no change, but it changed at {listed(operation['path'] for operation in patch)}")
        return found + list(_field_failures(expect, outcome, policies))


def find(path: Path) -> list[Case]:
    files = [path]
    if path.is_dir():
        visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
        files = sorted(file for file in visible if source.is_yaml_name(file.name) and file.is_file())
    cases = []
    for file in files:
        for root in nodes.parse(str(file), source.read_file(file)):
            document = Document.of(str(file), root)
            kind = text_at(document.data, "kind")
            is_misspelt = dig(document.data, ("spec", "expect")) is not None
            if kind == TEST_KIND or is_misspelt:
                cases.append(_read_case(document, file))
    if not cases:
        raise InputError.at(path, None, f"holds no test case. Add a YAML file of kind: {TEST_KIND}.")
    return cases


def _read_case(document: Document, file: Path) -> Case:
    case = document.validate(RayPolicyTest)
    spec = case.spec
    manifest = dig(document.root.value(), ("spec", "manifest"))
    found = [manifest]
    if isinstance(spec.manifest, str):
        path = file.parent / spec.manifest
        found = [manifest.content for manifest in ManifestFile(str(path), source.read_file(path)).manifests]
    objects = [candidate for candidate in found if isinstance(candidate, dict)]
    _check_expectation(document, spec.expect)
    return Case(case.metadata.name, document, objects, spec)


def _check_expectation(document: Document, expect: Expectation) -> None:
    where = ("spec", "expect")
    sections: dict[tuple[str, ...], Object] = {(role,): getattr(expect, role) for role in (*_ROLES, WORKLOAD)}
    sections |= {("groups", name): fields for name, fields in expect.groups.items()}
    about_result = expect.namespace or expect.unchanged or any(sections.values())
    if not (about_result or expect.warnings or expect.audit or expect.refused is not None):
        cause = "it expects nothing. Add fields under head or worker, or `refused`."
        raise InputError([document.problem(where, cause)])
    if about_result and expect.refused is not None:
        raise InputError([document.problem(where, "a refused object has no fields to expect. Keep one or the other.")])
    for path, section in sections.items():
        for field in section:
            if field not in _DERIVED_FIELDS and not field_named(field):
                kind, dot, key = field.partition(".")
                names = [*(name + dot + key for name in FIELD_KINDS if name != kind), *_DERIVED_FIELDS]
                cause = f"unknown field.{did_you_mean(field, names)} Use the names that `raypolicy explain` prints."
                raise InputError([document.problem((*where, *path, field), cause)])


def _missing(what: str, expected: list[str], actual: Sequence[str]) -> list[str]:
    unsaid = (text for text in expected if not any(text in note for note in actual))
    return [f"{what}: expected one that says {text!r}, got {' | '.join(actual) or 'none'}" for text in unsaid]


def _field_failures(expect: Expectation, outcome: Outcome, policies: PolicySet) -> Iterator[str]:
    inventory = Matcher(policies, outcome.namespace)
    table = inventory.table
    every: list[tuple[inputs.Part, PodSet]] = []
    for part in inputs.parts_of(outcome.result, table):
        kind = table.find(part.content)
        own = ResourceDraft(part.content, kind) if kind and can_open(part.content, kind) else None
        for field, wanted in expect.workload.items():
            actual = own.get(named) if own and (named := field_named(field)) else None
            if not _contains(actual, wanted):
                yield part.titled(_failure(WORKLOAD, field, wanted, actual))
        every += ((part, pod_set) for pod_set in table.every_pod_set(part.content) if not faults_in(pod_set))
    sections = [
        (role, [(part, pod_set) for part, pod_set in every if pod_set.role == role], getattr(expect, role))
        for role in _ROLES
    ]
    sections += [
        (f"group {name}", [(part, pod_set) for part, pod_set in every if pod_set.group == name], fields)
        for name, fields in expect.groups.items()
    ]
    for title, chosen, expected in sections:
        if expected and not chosen:
            yield f"{title}: the manifest has none"
        for part, pod_set in chosen:
            pod = render.open_pod(pod_set)
            for field, wanted in expected.items():
                actual = _actual(pod, field, inventory)
                if not _agrees(field, wanted, actual):
                    yield part.titled(_failure(pod_set.title, field, wanted, actual))


def _failure(title: str, field: str, *values: Json) -> str:
    wanted, actual = (_ABSENT if value is None else cell("", value) for value in values)
    return f"{title}: {field}: expected {wanted}, got {actual}"


def _actual(pod: Pod, field: str, inventory: Matcher) -> Json:
    if field == "shm":
        return next((dig(volume, ("emptyDir", "sizeLimit")) for volume in shm.mounted_volumes(pod).values()), None)
    if field == "models":
        held, catalog = holding.of_main(pod, inventory), inventory.catalog
        vendors = {name.partition("/")[0] for name in (*held.resources, *(one.resource for one in held.claimed))}
        own = Placement.of(pod).terms
        models = (model for model in candidates.permitted(catalog, ()) if model.resource.partition("/")[0] in vendors)
        return [model.name for model in models if admits(own, candidates.any_form_of(catalog, model, own))]
    named = field_named(field)
    value = pod.get(named) if named else None
    if named == REQUIRED and value:
        return " or ".join(selectors.describe(selectors.term_of(term)) for term in value)
    return value["value"] if named and named.of_main.kind is ENV and value and "value" in value else value


def _agrees(field: str, wanted: Json, actual: Json) -> bool:
    if field == "models":
        return sorted(map(str, wanted if isinstance(wanted, list) else filter(None, [wanted]))) == sorted(actual)
    named = field_named(field)
    is_quantity = field == "shm" or (named and named.of_main.kind in (REQUESTS, LIMITS))
    if is_quantity and (amount := quantity.parse_or_none(wanted)) is not None:
        return amount == quantity.parse_or_none(actual)
    return _contains(actual, wanted)


def _contains(actual: Json, wanted: Json) -> bool:
    """Whether a value has at least what is expected. An empty list expects no item."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(_contains(actual.get(key), item) for key, item in wanted.items())
    if isinstance(wanted, list):
        items = actual if isinstance(actual, list) else []
        return all(any(_contains(item, member) for item in items) for member in wanted) if wanted else not actual
    return actual is None if wanted is None else actual is not None and as_text(actual) == wanted
