"""The policy files' format. Every scalar arrives as the text that was typed, so `4` and `"4"` are one value."""

from webhook.policy.schema.base import Strict, Text
from webhook.policy.schema.documents import (
    API_VERSION,
    AcceleratorCatalog,
    Allow,
    CatalogSpec,
    Metadata,
    ModelSpec,
    RayPolicy,
    Section,
    SubmitterAllow,
    SubmitterSection,
    When,
    json_schema,
)
from webhook.policy.schema.settings import PodSettings, Sets, Settings, Toleration

__all__ = [
    "API_VERSION",
    "AcceleratorCatalog",
    "Allow",
    "CatalogSpec",
    "Metadata",
    "ModelSpec",
    "PodSettings",
    "RayPolicy",
    "Section",
    "Sets",
    "Settings",
    "Strict",
    "SubmitterAllow",
    "SubmitterSection",
    "Text",
    "Toleration",
    "When",
    "json_schema",
]
