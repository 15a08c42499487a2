"""Loads a folder of YAML files as a PolicySet, or reports every problem in the files."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from webhook.files import nodes, source
from webhook.files.source import InputError, Locations, Place, Problem
from webhook.kinds import BUNDLED, Declarations
from webhook.kube.objects import Object, map_at, name_of, text_at
from webhook.kube.pods import TPU
from webhook.policy import declared, findings, schema
from webhook.policy.catalog import Catalog
from webhook.policy.compiler import compile_policy
from webhook.policy.documents import Document
from webhook.policy.fleet import Fleet
from webhook.policy.placeholders import uses_of_labels
from webhook.policy.policy_set import PolicySet
from webhook.text import did_you_mean, listed, shown

TEST_KIND = "RayPolicyTest"
_NO_POLICY = (
    "holds no policy. Add a .yaml or .yml file with a RayPolicy (subfolders are not read), "
    "or give no folder for the default."
)
_NO_LABELS = (
    "this needs the labels of namespaces, which this server does not watch. "
    "Set the chart's watchCluster to true (serve --watch-cluster), or select by name."
)
_LARGEST_CONFIG_MAP = 2**20


def load(path: Locations, fleet: Fleet | None = None) -> PolicySet:
    """Load a folder or one file, or several as one set; with no path, the bundled policy."""
    return compile_sources(read_sources(path), where=listed(source.paths_in(path)), fleet=fleet)


def read_sources(path: Locations) -> dict[str, str]:
    if path is None:
        packaged = Path(__file__).with_name("default.yaml")
        in_checkout = Path(__file__).parents[2] / "policies" / "default.yaml"
        return {"(bundled)/default.yaml": source.read_file(packaged if packaged.exists() else in_checkout)}
    sources: dict[str, str] = {}
    for root in source.paths_in(path):
        if not (found := _read_path(root)):
            raise InputError.at(root, None, _NO_POLICY)
        sources |= found
    return sources


def _read_path(path: Path) -> dict[str, str]:
    if not path.is_dir():
        return {str(path): source.read_file(path)}
    # The kubelet updates a ConfigMap volume by swapping this link. Reading through it once gives one whole version.
    folder = (path / "..data").resolve() if (path / "..data").is_symlink() else path
    return {str(path / file.name): source.read_file(file) for file in source.yaml_files(folder)}


def config_map_sources(config_map: Object) -> tuple[dict[str, str], list[Problem]]:
    """Return the files in a volume of a ConfigMap, and a warning for each file that would not be read."""
    files = {name: str(text).encode(errors="replace") for name, text in map_at(config_map, "data").items()}
    for name, encoded in map_at(config_map, "binaryData").items():
        try:
            files[name] = base64.b64decode(encoded, validate=True)
        except (ValueError, TypeError):
            raise InputError.at(name, None, "is not base64, as binaryData must be. Put it under data.") from None
    if sum(map(len, files.values())) > _LARGEST_CONFIG_MAP:
        cause = "is larger than the 1 MiB that Kubernetes stores. Use policy objects."
        raise InputError.at("the ConfigMap", None, cause)
    sources = {name: source.decode(name, content) for name, content in files.items() if source.is_yaml_name(name)}
    cause = "is not read, as its name does not end in .yaml or .yml."
    return sources, [Problem(name, None, cause) for name in files if name not in sources]


def compile_sources(
    sources: Mapping[str, str],
    *,
    where: str,
    catalog: Catalog | None = None,
    sees_namespaces: bool = True,
    missing: list[Problem] | None = None,
    fleet: Fleet | None = None,
    kinds: Declarations | None = None,
) -> PolicySet:
    """Compile policy files from their texts. `catalog` serves if the files have no catalog, and `kinds` has theirs.

    With a list for `missing`, a model that such a catalog lacks is added to the list and is no error. So is one that
    only a `fleet` has shown, and that is forgotten.
    """
    problems: list[Problem] = []
    documents = list(documents_in(sources, problems))
    if not documents and not problems:
        raise InputError.at(where, None, _NO_POLICY)
    catalogs = [document for document in documents if document.kind == schema.CATALOG_KIND]
    if catalogs:
        problems += (second_catalog(other, catalogs[0]) for other in catalogs[1:])
        catalog = compile_catalog(catalogs[0], problems)
    catalog = findings.completed(catalog or Catalog(schema.CatalogSpec()), fleet)
    may_lack = missing is not None and (fleet is not None or not catalogs)
    kinds = kinds or kinds_in(documents, problems)
    empty = (file for file, text in sources.items() if not re.search(r"(?m)^[ \t]*(?!---|#)\S", text))
    warnings = [Problem(file, None, "is empty, so it has no effect. Add a policy, or remove it.") for file in empty]
    policies = []
    places: dict[str, Place] = {}
    defined: dict[str, Document] = {}
    for document in documents:
        if not document.is_policy:
            continue
        name = name_of(document.data)
        if name and (first := defined.setdefault(document.title, document)) is not document:
            cause = f"duplicate policy name {shown(name)}, first used at {first.place(('metadata', 'name'))}."
            problems.append(document.problem(("metadata", "name"), f"{cause} Rename one of them."))
        try:
            compiled = compile_policy(document, catalog, kinds, may_lack=may_lack)
        except InputError as error:
            problems += error.problems
            continue
        policies.append(compiled.policy)
        places |= compiled.places
        warnings += compiled.warnings
        if missing is not None:
            missing += compiled.missing
        if not sees_namespaces:
            problems += (document.problem(path, _NO_LABELS) for path in uses_of_labels(document.data))
    if problems:
        raise InputError(sorted(problems, key=lambda problem: (problem.file, problem.line or 0)))
    content = "".join(f"{Path(name).name}\0{text}\0" for name, text in sorted(sources.items()))
    revision = hashlib.sha256(content.encode()).hexdigest()[:12]
    bundled = compile_policy(_bundled_document(), catalog, kinds)
    return PolicySet(
        policies,
        catalog,
        revision=revision,
        places=bundled.places | places,
        warnings=warnings,
        bundled=bundled.policy,
        kinds=kinds,
        fleet=fleet,
    )


def kinds_in(documents: Iterable[Document], problems: list[Problem]) -> Declarations:
    """Return the bundled kinds with those that some documents declare, and add to `problems` for a broken one."""
    kinds = BUNDLED
    for document in documents:
        try:
            if document.kind == schema.DECLARATION_KIND:
                kinds = declared.with_kind(kinds, document)
        except InputError as error:
            problems += error.problems
    return kinds


@cache
def _bundled_document() -> Document:
    return next(documents_in(read_sources(None), []))


def documents_in(sources: Mapping[str, str], problems: list[Problem]) -> Iterator[Document]:
    """Yield the policies, catalogs and kinds in some files, and add any other document but a test to `problems`."""
    for file, text in sources.items():
        try:
            documents = [Document.of(file, root) for root in nodes.parse(file, text)]
        except InputError as error:
            problems += error.problems
            continue
        for document in documents:
            kind = text_at(document.data, "kind")
            if kind in schema.KINDS:
                yield document
            elif document.data is not None and kind != TEST_KIND:
                hint = did_you_mean(kind, schema.KINDS)
                found = f"unknown kind {shown(kind)}.{hint}" if kind else "the kind is missing."
                problems.append(document.problem(("kind",), f"{found} Write kind: {' or kind: '.join(schema.KINDS)}."))


def second_catalog(second: Document, first: Document) -> Problem:
    """Word the problem with a catalog beside another, as a cluster has only one."""
    cause = f"only one AcceleratorCatalog is allowed, and one is at {first.place(('kind',))}. Merge them."
    return second.problem(("kind",), cause)


def compile_catalog(document: Document, problems: list[Problem]) -> Catalog:
    """Add to `problems` for a broken catalog, and return what there is of it, to check the policies with."""
    try:
        spec = document.validate(schema.AcceleratorCatalog).spec
    except InputError as error:
        problems += error.problems
        spec = schema.CatalogSpec()
    catalog = Catalog(spec, document)
    for index, name in enumerate(spec.available or ()):
        try:
            catalog.find(name)
        except ValueError as error:
            cause = f"{error} Add a new one under accelerators."
            problems.append(document.problem(("spec", "available", index), cause))
    for name in spec.accelerators:
        model = catalog.find(name)
        if model.resource == TPU and (not model.topologies or any(len(label.values) > 1 for label in model.labels)):
            cause = "a TPU is selected by nodeSelector. Give it topologies, and one value for each node label."
            problems.append(document.problem(("spec", "accelerators", name), cause))
    return catalog
