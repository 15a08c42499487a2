"""The CustomResourceDefinitions, made from the same types as the files' schema.

They describe every key, for `kubectl explain`, and constrain none. The API server would otherwise drop an unknown
key or refuse a bare number before raypolicy could read the object as it reads a file.
"""

from webhook.kube.objects import Object
from webhook.policy.schema.base import Strict
from webhook.policy.schema.catalog import AcceleratorCatalog
from webhook.policy.schema.documents import RayPolicy
from webhook.policy.schema.kinds import WorkloadKind
from webhook.policy.schema.teams import RayTeamPolicy

_OPEN = {"x-kubernetes-preserve-unknown-fields": True, "nullable": True}
# These are as in a pod, and each would be written out twenty times.
_NOT_DESCRIBED = ("Volume", "EnvSource", "EnvFrom", "PodSecurityContext", "SpreadConstraint", "ContainerSettings")
_ACCEPTED = '.status.conditions[?(@.type=="Accepted")]'
_POLICY_COLUMNS = {"Apply": ".spec.apply", "Priority": ".spec.priority"}
_KINDS: tuple[tuple[type[Strict], str, str, dict[str, str]], ...] = (
    (RayPolicy, "raypolicies", "Cluster", _POLICY_COLUMNS | {"Mode": ".spec.mode", "Expires": ".spec.expires"}),
    (AcceleratorCatalog, "acceleratorcatalogs", "Cluster", {"Platform": ".spec.platform", "Models": ".spec.available"}),
    (RayTeamPolicy, "rayteampolicies", "Namespaced", _POLICY_COLUMNS),
    (WorkloadKind, "workloadkinds", "Cluster", {"Kind": ".spec.resource.kind", "API": ".spec.resource.apiVersion"}),
)
_CONDITIONS = {
    "description": "The condition Accepted says whether it is in force and, if not, why.",
    "type": "array",
    "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
}
_STATUS = {"type": "object", "properties": {"conditions": _CONDITIONS}}
# Deleting a definition deletes every policy of its kind, so neither Helm nor Argo CD may do that.
_KEPT = {"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"}


def definitions() -> list[Object]:
    return [_definition(*kind) for kind in _KINDS]


def _definition(model: type[Strict], plural: str, scope: str, columns: dict[str, str]) -> Object:
    schema = model.model_json_schema()
    spec = _Describer(schema["$defs"]).describe(schema["properties"]["spec"])
    shown = [{"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()] + [
        {"name": "Status", "type": "string", "jsonPath": f"{_ACCEPTED}.reason"},
        {"name": "Message", "type": "string", "jsonPath": f"{_ACCEPTED}.message", "priority": 1},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ]
    root = {
        "description": schema["description"],
        "type": "object",
        # A key beside spec is most often one that lost its indentation, and must not vanish.
        "x-kubernetes-preserve-unknown-fields": True,
        "properties": {"spec": spec, "status": _STATUS},
    }
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.raypolicy.dev", "annotations": dict(_KEPT)},
        "spec": {
            "group": "raypolicy.dev",
            "scope": scope,
            "names": {"kind": model.__name__, "plural": plural, "categories": ["raypolicy-all"]},
            "versions": [version | {"additionalPrinterColumns": shown, "schema": {"openAPIV3Schema": root}}],
        },
    }


class _Describer:
    """Turns a JSON Schema into descriptions. A type's keys are one shared map, so that YAML writes the keys once."""

    def __init__(self, types: Object) -> None:
        self._types = types
        self._keys: dict[str, Object] = {}

    def describe(self, schema: Object) -> Object:
        choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
        if len(choices) == 1:
            schema = choices[0] | schema
        name = schema.get("$ref", "").rpartition("/")[2]
        schema = self._types.get(name, {}) | schema
        sentences = [schema.get("description", "").rstrip(".")]
        if "enum" in schema:
            sentences.append(f"One of {', '.join(schema['enum'])}")
        if isinstance(schema.get("default"), str | int):
            sentences.append(f"The default is {str(schema['default']).lower()}")
        described: Object = {"description": ". ".join(filter(None, sentences)) + "."} if any(sentences) else {}
        if "properties" in schema and name not in _NOT_DESCRIBED:
            if name not in self._keys:
                self._keys[name] = {key: self.describe(member) for key, member in schema["properties"].items()}
            described["properties"] = self._keys[name]
        for part in ("items", "additionalProperties"):
            if isinstance(schema.get(part), dict):
                described[part] = self.describe(schema[part])
        return described | _OPEN
