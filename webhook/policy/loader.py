"""From a folder of YAML files to a PolicySet, or to every problem in them."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from webhook.files import nodes, source
from webhook.files.source import InputError, Locations, Problem
from webhook.kube.objects import Object, map_at, text_at
from webhook.policy import schema
from webhook.policy.catalog import TPU, Catalog
from webhook.policy.compiler import Compiler
from webhook.policy.documents import Document
from webhook.policy.rules import PolicySet
from webhook.text import did_you_mean, listed, shown

TEST_KIND = "RayPolicyTest"
_NO_POLICY = (
    "holds no policy. Add a .yaml or .yml file with a RayPolicy (subfolders are not read), "
    "or give no folder for the default."
)
_KINDS = ("RayPolicy", "AcceleratorCatalog")


def load(path: Locations) -> PolicySet:
    """Load a folder or one file, or several as one set; with no path, the bundled policy."""
    return compile_sources(read_sources(path), where=listed(source.paths_in(path)))


def read_sources(path: Locations) -> dict[str, str]:
    """Text by file name."""
    if path is None:
        packaged = Path(__file__).with_name("default.yaml")
        in_checkout = Path(__file__).parents[2] / "policies" / "default.yaml"
        return {"(bundled)/default.yaml": source.read_file(packaged if packaged.exists() else in_checkout)}
    sources: dict[str, str] = {}
    for each in source.paths_in(path):
        if not (found := _read_path(each)):
            raise InputError.at(each, None, _NO_POLICY)
        sources |= found
    return sources


def _read_path(path: Path) -> dict[str, str]:
    if not path.is_dir():
        return {str(path): source.read_file(path)}
    # The kubelet updates a ConfigMap volume by swapping this link. Reading through it once gives one whole version.
    folder = (path / "..data").resolve() if (path / "..data").is_symlink() else path
    return {str(path / file.name): source.read_file(file) for file in source.yaml_files(folder)}


def compile_config_map(config_map: Object) -> PolicySet:
    """Load what a volume of this ConfigMap would hold."""
    files = {name: str(text).encode() for name, text in map_at(config_map, "data").items()}
    files |= {name: base64.b64decode(encoded) for name, encoded in map_at(config_map, "binaryData").items()}
    sources = {name: source.decode(name, content) for name, content in files.items() if source.is_yaml_name(name)}
    policies = compile_sources(sources, where=f"ConfigMap {text_at(config_map, 'metadata', 'name')}")
    cause = "is not read, as its name does not end in .yaml or .yml."
    policies.warnings += (Problem(name, None, cause) for name in files if name not in sources)
    return policies


def compile_sources(sources: Mapping[str, str], *, where: str) -> PolicySet:
    problems: list[Problem] = []
    documents = list(_documents(sources, problems))
    if not documents and not problems:
        raise InputError.at(where, None, _NO_POLICY)
    catalog = _catalog([each for each in documents if each.data["kind"] == "AcceleratorCatalog"], problems)
    policies, warnings = [], []
    places: dict[str, str] = {}
    defined: dict[str, Document] = {}
    for document in (each for each in documents if each.data["kind"] == "RayPolicy"):
        name = text_at(document.data, "metadata", "name")
        if name and (first := defined.setdefault(name, document)) is not document:
            cause = f"duplicate policy name {shown(name)}, first used at {first.place(('metadata', 'name'))}."
            problems.append(document.problem(("metadata", "name"), f"{cause} Rename one of them."))
        try:
            compiler = Compiler(document, document.validate(schema.RayPolicy), catalog)
        except InputError as error:
            problems += error.problems
            continue
        policies.append(compiler.compile())
        places |= compiler.places
        warnings += compiler.warnings
        problems += compiler.problems
    if problems:
        raise InputError(sorted(problems, key=lambda problem: (problem.file, problem.line or 0)))
    content = "".join(f"{Path(name).name}\0{text}\0" for name, text in sorted(sources.items()))
    revision = hashlib.sha256(content.encode()).hexdigest()[:12]
    return PolicySet(policies, catalog, revision=revision, places=places, warnings=warnings)


def _documents(sources: Mapping[str, str], problems: list[Problem]) -> Iterator[Document]:
    for file, text in sources.items():
        try:
            documents = [Document.of(file, root) for root in nodes.parse(file, text)]
        except InputError as error:
            problems += error.problems
            continue
        for document in documents:
            kind = text_at(document.data, "kind")
            if kind in _KINDS:
                yield document
            elif document.data is not None and kind != TEST_KIND:
                found = f"unknown kind {shown(kind)}.{did_you_mean(kind, _KINDS)}" if kind else "the kind is missing."
                problems.append(document.problem(("kind",), f"{found} Write kind: {' or kind: '.join(_KINDS)}."))


def _catalog(documents: list[Document], problems: list[Problem]) -> Catalog:
    spec = schema.CatalogSpec.model_validate({})
    if not documents:
        return Catalog(spec)
    document, *others = documents
    for other in others:
        cause = f"only one AcceleratorCatalog is allowed, and one is at {document.place(('kind',))}. Merge them."
        problems.append(other.problem(("kind",), cause))
    try:
        spec = document.validate(schema.AcceleratorCatalog).spec
    except InputError as error:
        problems += error.problems
    catalog = Catalog(spec, document)
    for index, name in enumerate(spec.available or ()):
        try:
            catalog.find(name)
        except ValueError as error:
            problems.append(
                document.problem(("spec", "available", index), f"{error} Add a new one under accelerators.")
            )
    for name in spec.accelerators:
        model = catalog.find(name)
        if model.resource == TPU and (not model.topologies or any(len(each.values) > 1 for each in model.labels)):
            cause = "a TPU is selected by nodeSelector. Give it topologies, and one value for each node label."
            problems.append(document.problem(("spec", "accelerators", name), cause))
    return catalog
