"""Adds a cluster's policy objects to the policies of the files. A broken object is left out, and harms no other."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal, NamedTuple

import orjson

from webhook.files.source import InputError, Locations, Problem, paths_in
from webhook.kinds import Declarations
from webhook.kube.objects import Object, text_at
from webhook.policy import declared, findings, loader, plan, team_limits
from webhook.policy.catalog import Catalog, Findings
from webhook.policy.compiler import Compiled, compile_policy
from webhook.policy.documents import Document
from webhook.policy.fleet import Fleet
from webhook.policy.policy_set import PolicySet
from webhook.policy.schema import CATALOG_KIND, DECLARATION_KIND
from webhook.text import listed


class Verdict(NamedTuple):
    """Whether a policy object is in force, as the object's status shows."""

    reason: Literal["Accepted", "Invalid", "Shadowed", "NotAllowed", "Expired"]
    message: str
    # Whether an invalid policy is in force but for the models that the catalog lacks.
    is_partial: bool = False

    def __str__(self) -> str:
        return f"{self.message} {_PARTLY}" if self.is_partial else self.message


_PARTLY = "The rest of the policy is in force, and a pod that needs the missing part is refused."
_ACCEPTED = Verdict("Accepted", "It is in force.")


class Assembly(NamedTuple):
    """The policies in force, and the verdict on each object by the object's `Document.title`."""

    policies: PolicySet
    verdicts: dict[str, Verdict]
    # The problems of policy files whose models were in a catalog object that is gone.
    missing: tuple[str, ...] = ()

    @property
    def broken(self) -> list[str]:
        """The messages about the objects that are invalid, and about the files that lack a model."""
        invalid = (str(verdict) for verdict in self.verdicts.values() if verdict.reason == "Invalid")
        return [*(f"{problem} {_PARTLY}" for problem in self.missing), *invalid]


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
        self._fleet: Fleet | None = None
        self._compiled: dict[tuple[Catalog, bytes], Compiled | Verdict] = {}

    def assemble(
        self,
        sources: Mapping[str, str],
        documents: list[Document],
        fleet: Fleet | None = None,
        *,
        may_lack: bool = False,
    ) -> Assembly:
        """Compile files and objects together. Of two equal names, the earlier wins.

        Only a broken file raises. With `may_lack`, a file that names a model which the catalog lacks is not broken.
        """
        basics = [document for document in documents if not document.is_policy]
        key = (dict(sources), list(map(_content, basics)), may_lack and self._sees_namespaces)
        if self._foundation is None or self._foundation[0] != key or self._shows_more(fleet):
            self._foundation = key, self._found(sources, basics, fleet, may_lack=key[2])
        self._fleet = fleet
        files, verdicts, missing = self._foundation[1]
        verdicts = dict(verdicts)
        for title, cause in team_limits.left_out(documents).items():
            verdicts[title] = Verdict("NotAllowed", f"It has no effect, as {cause}")
        policies, places, warnings = dict(files.by_name), dict(files.places), list(files.warnings)
        earlier, self._compiled = self._compiled, {}
        in_force = [_content(basic) for basic in basics if verdicts[basic.title] is _ACCEPTED]
        for document in documents:
            if not document.is_policy or document.title in verdicts:
                continue
            content = files.catalog, _content(document)
            result = self._compiled[content] = earlier.get(content) or _compile(document, files)
            if isinstance(result, Verdict):
                verdicts[document.title] = result
            elif (winner := policies.get(result.policy.name)) and not winner.is_bundled:
                verdicts[document.title] = _shadowed(f"the policy of this name at {winner.place}")
            else:
                verdicts[document.title] = _invalid(result.missing, is_partial=True) if result.missing else _ACCEPTED
                policies[result.policy.name] = result.policy
                places |= result.places
                warnings += result.warnings
                in_force.append(content[1])
        revision = hashlib.sha256(b"".join([files.revision.encode(), *sorted(in_force)])).hexdigest()[:12]
        if earlier.keys() - self._compiled.keys():
            plan.forget_plans()
        made = PolicySet(
            policies.values(),
            files.catalog,
            revision=revision if in_force else files.revision,
            places=places,
            warnings=warnings,
            bundled=files.bundled,
            kinds=files.kinds,
            fleet=fleet,
        )
        return Assembly(made, verdicts, missing)

    def _shows_more(self, fleet: Fleet | None) -> bool:
        """Whether a fleet changes the catalog. Most changes of nodes do not, and so cost no compilation."""
        if fleet is self._fleet or self._foundation is None:
            return False
        catalog = self._foundation[1].policies.catalog
        return catalog.found != (findings.findings_for(catalog, fleet) if fleet else Findings())

    def _found(
        self, sources: Mapping[str, str], basics: list[Document], fleet: Fleet | None, *, may_lack: bool
    ) -> Assembly:
        """Compile the files with their own catalog, or else with the first catalog object that suits the files."""
        missing: list[Problem] = []
        verdicts: dict[str, Verdict] = {}
        in_files = list(loader.documents_in(sources, [])) if basics else []
        compile_files = partial(
            loader.compile_sources,
            sources,
            where=self._where,
            sees_namespaces=self._sees_namespaces,
            missing=missing if may_lack else None,
            fleet=fleet,
            kinds=_kinds_of(in_files, basics, verdicts),
        )
        own = next((document for document in in_files if document.kind == CATALOG_KIND), None)
        files = None
        for document in basics:
            if document.kind != CATALOG_KIND:
                continue
            problems: list[Problem] = []
            catalog = loader.compile_catalog(document, problems)
            if problems:
                verdicts[document.title] = _invalid(problems)
            elif own:
                verdicts[document.title] = _shadowed(f"the catalog at {own.place(('kind',))}")
            elif files and files.catalog.document:
                verdicts[document.title] = _invalid([loader.second_catalog(document, files.catalog.document)])
            else:
                try:
                    files, verdicts[document.title] = compile_files(catalog=catalog), _ACCEPTED
                except InputError as error:
                    verdicts[document.title] = _invalid(error.problems)
        return Assembly(files or compile_files(), verdicts, tuple(map(str, missing)))


def _kinds_of(in_files: list[Document], objects: list[Document], verdicts: dict[str, Verdict]) -> Declarations | None:
    """Add the kinds of some objects to those of the files, with a verdict on each. None says that no object has any."""
    if not (declarations := [document for document in objects if document.kind == DECLARATION_KIND]):
        return None
    problems: list[Problem] = []
    kinds = loader.kinds_in(in_files, problems)
    if problems:
        raise InputError(problems)
    for document in declarations:
        try:
            if own := next((other for other in in_files if other.title == document.title), None):
                verdicts[document.title] = _shadowed(f"the kind of this name at {own.place(('kind',))}")
            else:
                kinds, verdicts[document.title] = declared.with_kind(kinds, document), _ACCEPTED
        except InputError as error:
            verdicts[document.title] = _invalid(error.problems)
    return kinds


def _identity(document: Document) -> str:
    return CATALOG_KIND if document.kind == CATALOG_KIND else document.title


def _content(document: Document) -> bytes:
    return orjson.dumps(document.data)


def _compile(document: Document, files: PolicySet) -> Compiled | Verdict:
    try:
        return compile_policy(document, files.catalog, files.kinds, may_lack=True)
    except InputError as error:
        return _invalid(error.problems)


def _invalid(problems: list[Problem], *, is_partial: bool = False) -> Verdict:
    return Verdict("Invalid", "; ".join(map(str, problems)), is_partial)


def _shadowed(winner: str) -> Verdict:
    return Verdict("Shadowed", f"It has no effect, as {winner} wins. Remove one of them.")


class GoodFiles:
    """The last good policy files, in `sources`, which an edit replaces only if the edit is whole."""

    def __init__(self, path: Locations, *, sees_namespaces: bool) -> None:
        self._path = path
        self._assembler = Assembler(listed(paths_in(path)), sees_namespaces=sees_namespaces)
        self.sources: dict[str, str] = {}
        self.fleet: Fleet | None = None

    def read(self) -> dict[str, str]:
        return loader.read_sources(self._path)

    def offer(
        self, sources: dict[str, str], objects: Iterable[Object], hand_on: Callable[[], None] = lambda: None
    ) -> Assembly:
        """Assemble files with the cluster's objects and keep the files, or raise. `hand_on` runs for new files."""
        # Files that were good may since have lost their catalog, and still serve.
        may_lack = not self.sources or sources == self.sources
        made = self._assembler.assemble(sources, documents_of(objects), self.fleet, may_lack=may_lack)
        if sources != self.sources:
            hand_on()
            self.sources = sources
        return made

    def with_objects(self, objects: Iterable[Object]) -> Assembly:
        return self.offer(self.sources, objects)
