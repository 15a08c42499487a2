"""Checks a proposed policy ConfigMap or policy object beside the policies that are in force."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.files.source import InputError, Problem
from webhook.kube.objects import Object, key_of, name_of, text_at
from webhook.kube.store import NO_STORE, Store
from webhook.policy import assembly, declared, lint, loader, team_limits
from webhook.policy.assembly import Assembler, Assembly, Verdict
from webhook.policy.documents import Document, title_of
from webhook.policy.fleet import Fleet
from webhook.policy.namespaces import Lookup, UnseenNamespace
from webhook.policy.policy_set import PolicySet
from webhook.policy.schema import CATALOG_KIND, DECLARATION_KIND, POLICY_KIND, TEAM_KIND


class RefusedError(Exception):
    """A proposal must not be stored. The message names each problem."""


class ExistingPolicies(NamedTuple):
    """The policy files and objects that a proposal would join."""

    sources: Mapping[str, str]
    # None for a server that does not watch the cluster.
    objects: list[Object] | None
    lookup: Lookup
    fleet: Fleet | None = None
    store: Store = NO_STORE

    def assembled(self, documents: list[Document]) -> Assembly:
        """Assemble the files in force with some objects."""
        return Assembler("the policy files").assemble(self.sources, documents, self.fleet, may_lack=True)


def check(proposed: Object, existing: ExistingPolicies) -> list[str]:
    try:
        if proposed["kind"] == "ConfigMap":
            return _check_files(proposed, existing)
        if existing.objects is None:
            return [
                "It has no effect, as this server does not watch the cluster. Set the chart's watchCluster to true."
            ]
        return _check_object(Document.of_object(proposed), assembly.documents_of(existing.objects), existing)
    except InputError as error:
        raise RefusedError("; ".join(map(str, error.problems))) from None


def check_deletion(deleted: Object, existing: ExistingPolicies) -> list[str]:
    """Return the warnings for the deletion of a catalog, or raise RefusedError if a policy needs the catalog."""
    stored = assembly.documents_of(existing.objects or ())
    left = [document for document in stored if document.title != title_of(deleted)]
    return _check_effect("deleting this catalog", existing.assembled(left), stored, existing)


def _check_files(config_map: Object, existing: ExistingPolicies) -> list[str]:
    sources, unread = loader.config_map_sources(config_map)
    stored = assembly.documents_of(existing.objects or ())
    where = f"ConfigMap {text_at(config_map, 'metadata', 'name')}"
    made = Assembler(where, sees_namespaces=existing.objects is not None).assemble(sources, stored, existing.fleet)
    own = [warning for warning in made.policies.warnings if warning.file in sources]
    for document in loader.documents_in(sources, []):
        if document.kind == DECLARATION_KIND:
            own += _checked_paths(document, existing)
    # An object that this would break does not stand in the way, as the files must always be mendable.
    return [*map(str, own + unread), *(f"not in force with these files: {cause}" for cause in made.broken)]


def _check_object(document: Document, stored: list[Document], existing: ExistingPolicies) -> list[str]:
    if document.kind == TEAM_KIND:
        _check_room(document, stored)
    basics = [other for other in stored if not other.is_policy]
    # Only a catalog is judged by what it does to the stored policies.
    made = existing.assembled(_with(document, stored if document.kind == CATALOG_KIND else basics))
    verdict = made.verdicts.pop(document.title)
    if verdict.reason == "Invalid":
        raise RefusedError(verdict.message)
    if document.kind == CATALOG_KIND:
        warnings = _check_effect("this catalog", made, stored, existing)
    elif document.kind == DECLARATION_KIND:
        warnings = list(map(str, _checked_paths(document, existing)))
    elif verdict.reason == "Accepted":
        warnings = _policy_warnings(document, made.policies, stored)
        if document.kind == TEAM_KIND:
            verdict = _not_allowed(document, stored, existing) or verdict
    else:
        warnings = []
    return warnings if verdict.reason == "Accepted" else [verdict.message, *warnings]


def _policy_warnings(document: Document, policies: PolicySet, stored: list[Document]) -> list[str]:
    warnings = [str(warning) for warning in policies.warnings if warning.file == document.file]
    policy = policies.by_name["/".join(filter(None, key_of(document.data)))]
    enforcing = (other.title for other in stored if text_at(other.data, "spec", "mode") != "audit")
    if policy.audit and document.title in enforcing:
        fix = "To try a change and keep those, apply it under another name."
        warnings.append(f"In audit mode it enforces nothing, so its settings and bounds no longer hold. {fix}")
    others = [name_of(other.data) for other in stored if other.kind == POLICY_KIND]
    return [*warnings, *map(str, lint.exception_warnings(policy, policies, others))]


def _not_allowed(team_policy: Document, stored: list[Document], existing: ExistingPolicies) -> Verdict | None:
    needed = [other for other in stored if not other.is_policy or text_at(other.data, "spec", "allowTeamPolicies")]
    policies = existing.assembled(needed).policies.with_namespaces(existing.lookup)
    try:
        return assembly.not_allowed(policies, key_of(team_policy.data)[0])
    except UnseenNamespace:
        return None


def _check_room(document: Document, stored: list[Document]) -> None:
    """Refuse a team policy that would put itself, or another in its namespace, past a limit."""
    namespace, before = key_of(document.data)[0], team_limits.left_out(stored)
    own = {other.title for other in (*stored, document) if key_of(other.data)[0] == namespace}
    for title, cause in team_limits.left_out(_with(document, stored)).items():
        if title in own and (title == document.title or title not in before):
            raise RefusedError(cause)


def _with(document: Document, stored: list[Document]) -> list[Document]:
    return list(({other.title: other for other in stored} | {document.title: document}).values())


def _checked_paths(document: Document, existing: ExistingPolicies) -> list[Problem]:
    errors, warnings = declared.check_against_cluster(document, existing.store)
    if errors:
        raise InputError(errors)
    return warnings


def _check_effect(what: str, after: Assembly, stored: list[Document], existing: ExistingPolicies) -> list[str]:
    """Refuse a change of catalog that breaks a platform's policy. A team's policy must not bind the platform team."""
    if not after.broken:
        return []
    before = existing.assembled(stored)
    refusals, warnings = [], []
    for other in stored:
        verdict = after.verdicts.get(other.title)
        if verdict and verdict.reason == "Invalid" and before.verdicts[other.title].reason != "Invalid":
            if other.kind == POLICY_KIND:
                refusals.append(verdict.message)
            elif other.kind == TEAM_KIND:
                warnings.append(f"not in force with {what}: {verdict}")
    if len(after.missing) > len(before.missing):
        refusals += after.missing
    if refusals:
        raise RefusedError(f"{what} would break other policies. Change those first: {'; '.join(refusals)}")
    return warnings
