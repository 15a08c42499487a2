"""Adds a cluster's policy objects to the policies of the files. A broken object is left out, and harms no other."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import orjson

from webhook.files.source import InputError
from webhook.kube.objects import Object, text_at
from webhook.policy import loader
from webhook.policy.catalog import Catalog
from webhook.policy.compiler import Compiled
from webhook.policy.documents import Document
from webhook.policy.policy_set import PolicySet
from webhook.policy.schema import CATALOG_KIND


class Verdict(NamedTuple):
    """Whether a policy object is in force, as the object's status shows."""

    reason: Literal["Accepted", "Invalid", "Shadowed", "NotAllowed"]
    message: str


_ACCEPTED = Verdict("Accepted", "It is in force.")


class Assembly(NamedTuple):
    """The policies in force, and the verdict on each object by the object's `Document.title`."""

    policies: PolicySet
    verdicts: dict[str, Verdict]

    @property
    def broken(self) -> list[str]:
        """The messages about the objects that are invalid."""
        return [verdict.message for verdict in self.verdicts.values() if verdict.reason == "Invalid"]


def documents_of(objects: Iterable[Object]) -> list[Document]:
    """Return policy objects as documents, oldest first, as the first catalog is the one that counts."""
    ordered = sorted(
        objects, key=lambda stored: [text_at(stored, "metadata", key) for key in ("creationTimestamp", "name")]
    )
    return [Document.of_object(stored) for stored in ordered]


def beneath(sources: Mapping[str, str], documents: list[Document]) -> list[Document]:
    """List the documents that some files do not replace. Of two documents with one name, the first stays."""
    taken = set(map(_identity, loader.documents_in(sources, [])))
    found: dict[str, Document] = {}
    for document in documents:
        found.setdefault(_identity(document), document)
    return [document for identity, document in found.items() if identity not in taken]


def not_allowed(policies: PolicySet, namespace: str) -> Verdict | None:
    """Return the verdict on a team policy in a namespace where no policy allows team policies."""
    if any(policy.allows_teams for policy in policies.covering(namespace)):
        return None
    cause = f"no RayPolicy for namespace {namespace} has allowTeamPolicies: true"
    return Verdict("NotAllowed", f"It has no effect, as {cause}. Ask your platform team for that.")


class Assembler:
    """Assembles policies, and keeps the compiled ones, so that one edit among a thousand costs one compilation."""

    def __init__(self, where: str, *, sees_namespaces: bool = True) -> None:
        self._where = where
        self._sees_namespaces = sees_namespaces
        self._foundation: tuple[object, Assembly] | None = None
        self._compiled: dict[tuple[Catalog, bytes], Compiled | Verdict] = {}

    def assemble(self, sources: Mapping[str, str], documents: list[Document]) -> Assembly:
        """Compile files and objects together. Only a broken file raises. Of two equal names, the earlier wins."""
        catalogs = [document for document in documents if document.kind == CATALOG_KIND]
        key = (dict(sources), [_content(catalog) for catalog in catalogs])
        if self._foundation is None or self._foundation[0] != key:
            self._foundation = key, self._found(sources, catalogs)
        files, verdicts = self._foundation[1].policies, dict(self._foundation[1].verdicts)
        policies, places, warnings = dict(files.by_name), dict(files.places), list(files.warnings)
        earlier, self._compiled = self._compiled, {}
        for document in (document for document in documents if document.kind != CATALOG_KIND):
            content = files.catalog, _content(document)
            result = self._compiled[content] = earlier.get(content) or _compile(document, files.catalog)
            if isinstance(result, Verdict):
                verdicts[document.title] = result
            elif winner := policies.get(result.policy.name):
                verdicts[document.title] = _shadowed(f"the policy of this name at {winner.place}")
            else:
                verdicts[document.title] = _ACCEPTED
                policies[result.policy.name] = result.policy
                places |= result.places
                warnings += result.warnings
        accepted = sorted(_content(document) for document in documents if verdicts[document.title] is _ACCEPTED)
        revision = hashlib.sha256(b"".join([files.revision.encode(), *accepted])).hexdigest()[:12]
        revision = revision if accepted else files.revision
        made = PolicySet(policies.values(), files.catalog, revision=revision, places=places, warnings=warnings)
        return Assembly(made, verdicts)

    def _found(self, sources: Mapping[str, str], catalogs: list[Document]) -> Assembly:
        """Compile the files with their own catalog, or else with the first catalog object that suits the files."""
        if not catalogs:
            return Assembly(self._files(sources, None), {})
        verdicts: dict[str, Verdict] = {}
        own = next((document for document in loader.documents_in(sources, []) if document.kind == CATALOG_KIND), None)
        files = None
        for document in catalogs:
            try:
                catalog = loader.compile_catalog(document)
                if own:
                    verdicts[document.title] = _shadowed(f"the catalog at {own.place(('kind',))}")
                elif files and files.catalog.document:
                    raise InputError([loader.second_catalog(document, files.catalog.document)])
                else:
                    files, verdicts[document.title] = self._files(sources, catalog), _ACCEPTED
            except InputError as error:
                verdicts[document.title] = _invalid(error)
        return Assembly(files or self._files(sources, None), verdicts)

    def _files(self, sources: Mapping[str, str], catalog: Catalog | None) -> PolicySet:
        return loader.compile_sources(
            sources, where=self._where, catalog=catalog, sees_namespaces=self._sees_namespaces
        )


def _identity(document: Document) -> str:
    return CATALOG_KIND if document.kind == CATALOG_KIND else document.title


def _content(document: Document) -> bytes:
    return orjson.dumps(document.data)


def _compile(document: Document, catalog: Catalog) -> Compiled | Verdict:
    try:
        return loader.compile_policy(document, catalog)
    except InputError as error:
        return _invalid(error)


def _invalid(error: InputError) -> Verdict:
    return Verdict("Invalid", "; ".join(map(str, error.problems)))


def _shadowed(winner: str) -> Verdict:
    return Verdict("Shadowed", f"It has no effect, as {winner} wins. Remove one of them.")
