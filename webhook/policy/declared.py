"""Adds a platform team's WorkloadKinds to the bundled ones, and checks one against its CustomResourceDefinition."""

from collections.abc import Iterator

from webhook.files.source import InputError, Problem
from webhook.kinds import Declarations, Resource, group_and_kind, steps_of
from webhook.kube.objects import Object, Path, list_at, map_at, text_at
from webhook.kube.store import Reference, Store
from webhook.policy import schema
from webhook.policy.documents import Document
from webhook.text import did_you_mean, listed

# Each has entries in one object, which etcd must be able to store.
MOST_KINDS = 16
_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
_TYPES = {
    "a number": ("integer",),
    "a flag": ("boolean",),
    "a list or a map": ("array", "object"),
    "a map": ("object",),
}


def with_kind(kinds: Declarations, document: Document) -> Declarations:
    """Return the declarations with one more, or raise InputError."""
    declaration = document.validate(schema.WorkloadKind).to_json()
    name, spec = declaration["metadata"]["name"], declaration["spec"]
    resource, place = spec["resource"], ("spec", "resource")
    group, kind = group_and_kind(resource)
    plurals = {(key[0], one["resource"]["plural"]) for key, one in kinds.kinds.items()}
    if (group, kind) in kinds.kinds or (group, resource["plural"]) in plurals:
        cause = f"the {resource['plural']} of {group} are declared already. Remove one declaration."
    elif (title := spec.get("matchAs", kind)) in kinds.match_kinds:
        cause = f"in match.kinds, {title} means another kind. Give this one a name of its own under spec.matchAs."
    elif name in kinds.families:
        place, cause = ("metadata", "name"), f"the name {name} is taken. Choose another."
    elif len(kinds.added) >= MOST_KINDS:
        cause = f"there are {MOST_KINDS} kinds of your own already, which is the limit. Remove one."
    else:
        return kinds.with_added([declaration])
    raise InputError([document.problem(place, cause)])


def check_against_cluster(document: Document, store: Store) -> tuple[list[Problem], list[Problem]]:
    """Return the errors and the warnings for a valid declaration, by the definition that a cluster has."""
    spec = document.validate(schema.WorkloadKind).to_json()["spec"]
    resource = Resource(*(spec["resource"][key] for key in ("apiVersion", "kind", "plural")))
    name, place = f"{resource.plural}.{resource.group}", ("spec", "resource")
    if (definition := store.find(Reference("CustomResourceDefinition", "", name))) is None:
        cause = f"its paths are not checked, as no CustomResourceDefinition {name} was found. Check the plural."
        return [], [document.problem(place, cause)]
    versions = {one["name"]: one for one in list_at(definition, "spec", "versions") if one.get("served")}
    kind, version = text_at(definition, "spec", "names", "kind"), resource.api_version.rpartition("/")[2]
    if kind != resource.kind or version not in versions or definition["spec"]["scope"] != "Namespaced":
        has = f"the {definition['spec']['scope'].lower()} kind {kind} in the versions {listed(versions)}"
        return [document.problem(place, f"{name} defines {has}. Declare a namespaced kind as it is defined.")], []
    root = map_at(versions[version], "schema", "openAPIV3Schema")
    return [document.problem(("spec", *place), cause) for place, cause in _wrong_paths(spec, root)], []


class _WrongPathError(Exception):
    """The definition has no such place, or has something else there."""


def _wrong_paths(spec: Object, root: Object) -> Iterator[tuple[Path, str]]:
    own: dict[Path, tuple[str, str]] = {
        ("lifetimes", key): (path, "a number") for key, path in spec.get("lifetimes", {}).items()
    }
    types = {"suspend": "a flag", "nodes": "a number", "scale": "a number", "selector": "a map"}
    own |= {(key,): (spec[key], wanted) for key, wanted in types.items() if key in spec}
    own |= {("processes",): (spec["processes"]["at"], "a number")} if "processes" in spec else {}
    for place, (path, wanted) in own.items():
        try:
            _follow(root, path, wanted)
        except _WrongPathError as error:
            yield place, str(error)
    for index, groups in enumerate(spec["groups"]):
        try:
            _check_groups(groups, root, keeps_metadata=spec.get("record") != "object")
        except _WrongPathError as error:
            yield ("groups", index), str(error)


def _check_groups(groups: Object, root: Object, *, keeps_metadata: bool) -> None:
    start = root
    if "each" in groups:
        found = _follow(root, groups["each"], "a list or a map")
        start = map_at(found, "items") or map_at(found, "additionalProperties") or _ANYTHING
        if found.get("type") == "array":
            _follow(start, groups.get("nameAt", "name"))
    if "allWorkersIf" in groups:
        _follow(root, groups["allWorkersIf"], "a flag")
    for path in groups["count"] + groups["atMost"]:
        _follow(start, path, "a number")
    template = _follow(start, groups["template"], "a map")
    if not _has(template, "spec.containers"):
        cause = f"{groups['template']} is no pod template, as it has no spec.containers."
        raise _WrongPathError(f"{cause} Correct the path.")
    if keeps_metadata and not _has(template, "metadata.annotations"):
        fix = "Add `record: object`, so that raypolicy's record is kept on the workload itself."
        raise _WrongPathError(f"the definition drops the annotations of {groups['template']}. {fix}")


def _has(start: Object, path: str) -> bool:
    try:
        _follow(start, path)
    except _WrongPathError:
        return False
    return True


def _follow(start: Object, path: str, wanted: str = "") -> Object:
    """Return the schema at a path."""
    found = start
    for step in map(str, steps_of(path)):
        known = map_at(found, "properties")
        is_open = found.get("x-kubernetes-preserve-unknown-fields") or found.get("additionalProperties") is True
        inner = known.get(step) or map_at(found, "additionalProperties") or (_ANYTHING if is_open else None)
        if inner is None:
            hint = f"{did_you_mean(step, known)} The keys there are {listed(known)}."
            raise _WrongPathError(f"the definition has no {path}, as there is no key {step}.{hint}")
        found = inner
    if wanted and "type" in found and found["type"] not in _TYPES[wanted]:
        raise _WrongPathError(f"{path} must be {wanted}, but the definition says {found['type']}. Correct the path.")
    return found
