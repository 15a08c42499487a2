"""The policy files' format. Every scalar arrives as the text that was typed, so `4` and `"4"` are one value."""

from webhook.kube.objects import Object
from webhook.policy.schema.base import Metadata, Strict, Text
from webhook.policy.schema.catalog import AcceleratorCatalog, CatalogSpec, ModelSpec, SharingSpec
from webhook.policy.schema.documents import (
    API_VERSION,
    Allow,
    RayPolicy,
    Section,
    SubmitterAllow,
    SubmitterSection,
    When,
    WorkloadSection,
    WorkloadSettings,
)
from webhook.policy.schema.kinds import WorkloadKind
from webhook.policy.schema.pod import PodSelector
from webhook.policy.schema.settings import Adds, PodSettings, Sets, Settings
from webhook.policy.schema.teams import RayTeamPolicy

KINDS = ("RayPolicy", "AcceleratorCatalog", "RayTeamPolicy", "WorkloadKind")
POLICY_KIND, CATALOG_KIND, TEAM_KIND, DECLARATION_KIND = KINDS


def json_schema() -> Object:
    kinds = {
        kind.__name__: kind.model_json_schema() for kind in (RayPolicy, AcceleratorCatalog, RayTeamPolicy, WorkloadKind)
    }
    definitions = {name: part for schema in kinds.values() for name, part in schema.pop("$defs").items()}
    chosen = kinds[POLICY_KIND]
    for kind in (DECLARATION_KIND, TEAM_KIND, CATALOG_KIND):
        test = {"properties": {"kind": {"const": kind}}, "required": ["kind"]}
        chosen = {"if": test, "then": kinds[kind], "else": chosen}
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "raypolicy policy file"}
    return header | chosen | {"$defs": definitions}
