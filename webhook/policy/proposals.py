"""Checks a proposed policy ConfigMap or policy object beside the policies that are in force."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from webhook.files.source import InputError, Problem
from webhook.kube.objects import Object, text_at
from webhook.policy import assembly, loader
from webhook.policy.assembly import Assembler
from webhook.policy.documents import Document
from webhook.policy.namespaces import Lookup, UnseenNamespace
from webhook.policy.schema import CATALOG_KIND, POLICY_KIND, TEAM_KIND

_MOST_TEAM_POLICIES = 32


class RefusedError(Exception):
    """A proposal must not be stored. The message names each problem."""


class ExistingPolicies(NamedTuple):
    """The policy files and objects that a proposal would join."""

    sources: Mapping[str, str]
    # None for a server that does not watch the cluster.
    objects: list[Object] | None
    lookup: Lookup


def check(proposed: Object, existing: ExistingPolicies) -> list[str]:
    """Return a proposal's warnings, or raise RefusedError."""
    try:
        if proposed["kind"] == "ConfigMap":
            return _check_files(proposed, existing)
        if existing.objects is None:
            return [
                "It has no effect, as this server does not watch the cluster. Set the chart's watchCluster to true."
            ]
        stored = assembly.documents_of(existing.objects)
        check_object = _check_catalog if proposed["kind"] == CATALOG_KIND else _check_policy
        return check_object(Document.of_object(proposed), stored, existing)
    except InputError as error:
        raise RefusedError("; ".join(map(str, error.problems))) from None


def _check_files(config_map: Object, existing: ExistingPolicies) -> list[str]:
    sources, unread = loader.config_map_sources(config_map)
    stored = assembly.documents_of(existing.objects or ())
    where = f"ConfigMap {text_at(config_map, 'metadata', 'name')}"
    made = Assembler(where, sees_namespaces=existing.objects is not None).assemble(sources, stored)
    own: list[Problem] = [warning for warning in made.policies.warnings if warning.file in sources]
    # An object that this would break does not stand in the way, as the files must always be mendable.
    return [*map(str, own + unread), *(f"not in force with these files: {cause}" for cause in made.broken)]


def _check_policy(document: Document, stored: list[Document], existing: ExistingPolicies) -> list[str]:
    if document.kind == TEAM_KIND:
        _check_number(document, stored)
    catalogs = [other for other in stored if other.kind == CATALOG_KIND]
    made = Assembler("the policy files").assemble(existing.sources, [*catalogs, document])
    verdict = made.verdicts[document.title]
    if verdict.reason == "Invalid":
        raise RefusedError(verdict.message)
    warnings = [str(warning) for warning in made.policies.warnings if warning.file == document.file]
    if verdict.reason == "Accepted" and document.kind == TEAM_KIND:
        allowing = [other for other in stored if text_at(other.data, "spec", "allowTeamPolicies")]
        policies = Assembler("the policy files").assemble(existing.sources, catalogs + allowing).policies
        with suppress(UnseenNamespace):
            namespace = text_at(document.data, "metadata", "namespace")
            verdict = assembly.not_allowed(policies.with_namespaces(existing.lookup), namespace) or verdict
    return warnings if verdict.reason == "Accepted" else [verdict.message, *warnings]


def _check_number(document: Document, stored: list[Document]) -> None:
    """Refuse too many team policies in a namespace, as every worker holds every team's policies in memory."""
    namespace = text_at(document.data, "metadata", "namespace")
    titles = {other.title for other in stored if text_at(other.data, "metadata", "namespace") == namespace}
    if document.title not in titles and len(titles) >= _MOST_TEAM_POLICIES:
        raise RefusedError(
            f"namespace {namespace} has {_MOST_TEAM_POLICIES} team policies, which is the limit. Delete one."
        )


def _check_catalog(document: Document, stored: list[Document], existing: ExistingPolicies) -> list[str]:
    assembler = Assembler("the policy files")
    is_new = all(other.title != document.title for other in stored)
    proposed = (
        [*stored, document] if is_new else [document if other.title == document.title else other for other in stored]
    )
    after = assembler.assemble(existing.sources, proposed).verdicts
    verdict = after.pop(document.title)
    if verdict.reason == "Invalid":
        raise RefusedError(verdict.message)
    broken = {title: after_it.message for title, after_it in after.items() if after_it.reason == "Invalid"}
    if broken:
        with suppress(InputError):
            before = assembler.assemble(existing.sources, stored).verdicts
            broken = {title: cause for title, cause in broken.items() if before[title].reason != "Invalid"}
    # A broken policy's bounds would no longer hold. A team's policy has none, and must not bind the platform team.
    if causes := [broken[other.title] for other in stored if other.kind == POLICY_KIND and other.title in broken]:
        raise RefusedError(f"this catalog would break other policies. Change those first: {'; '.join(causes)}")
    warnings = [f"not in force with this catalog: {cause}" for cause in broken.values()]
    return warnings if verdict.reason == "Accepted" else [verdict.message, *warnings]
