"""Carries an author's edits from a stand-in to the real object, and nothing else.

The object is cut into parts, and the real one keeps a digest of each as the author last wrote it. A part is written
only when its digest changes, so what the autoscaler, Kueue or raypolicy has made of the others stays.
"""

import hashlib
from contextlib import suppress
from copy import deepcopy

import orjson

from webhook import stand_ins
from webhook.engine.relaying import RAY_KINDS
from webhook.families.ray.fields import BESIDE_TEMPLATE
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Json, Object, dig, list_at, map_at, name_of, text_at
from webhook.record import kueue

# By these, a tool would take the real object for one that it applied, and prune it.
_TRACKING_KEYS = ("app.kubernetes.io/instance", "app.kubernetes.io/managed-by")
_TRACKING_DOMAINS = (
    *(".kubectl.kubernetes.io", ".applyset.kubernetes.io", ".argocd.argoproj.io", ".fluxcd.io", ".helm.sh"),
    *(".config.k8s.io", ".configmanagement.gke.io", ".configsync.gke.io", ".kapp.k14s.io"),
)
_HEAD, _WORKERS = "headGroupSpec", "workerGroupSpecs"
# raypolicy renders these together, so it must get all of them as their author wrote them.
_RENDERED = ("template", *BESIDE_TEMPLATE)
# These must reach the real object even while its target refuses another edit.
_SCALING = ("suspend", "idleSuspend", "replicas", "minReplicas", "maxReplicas", "scaleStrategy")


def _wanted(stand_in: Object, namespace: str) -> Object:
    """Return the real object as the author would have created the object in the target namespace."""
    authored = stand_ins.authored(stand_in)
    labels, annotations = (
        {key: value for key, value in map_at(authored, "metadata", part).items() if not _is_tracking(key)}
        for part in ("labels", "annotations")
    )
    metadata = {"name": name_of(stand_in), "namespace": namespace, "labels": labels, "annotations": annotations}
    kind = {key: stand_in[key] for key in ("apiVersion", "kind")}
    return kind | {"metadata": metadata, "spec": map_at(authored, "spec")}


def _is_tracking(key: str) -> bool:
    return key in _TRACKING_KEYS or f".{key.rpartition('/')[0]}".endswith(_TRACKING_DOMAINS)


def to_create(stand_in: Object, namespace: str) -> Object:
    """Return the real object to create, with a finalizer that keeps it in sight until its stand-in notes it.

    Otherwise a relay that died before the note could not tell a job that has run and gone from one that was never made.
    No field of the spec can do that, as the target's policies set those too, and by what the others say.
    """
    made = deepcopy(_wanted(stand_in, namespace))
    made["metadata"]["finalizers"] = [stand_ins.UNNOTED]
    return _marked(made, stand_in, _digests(made))


def edited(real: Object, stand_in: Object, *, scaling_only: bool = False) -> Object | None:
    """Return the real object with the author's new edits, or None if the real object has every edit."""
    source = _wanted(stand_in, real["metadata"]["namespace"])
    digests, sent = _digests(source), _sent_to(real)
    if scaling_only:
        digests = {title: _with_scaling_of(digests.get(title) or parts, parts) for title, parts in sent.items()}
    is_reordered = _group_titles(digests) != _group_titles(sent)
    if digests == sent and not is_reordered:
        return None
    result = deepcopy(real)
    if not scaling_only:
        _match_groups(result, source, sent)
    if is_reordered:
        _order_groups(result, _group_titles(digests))
    new_sections = _sections(source)
    for title, section in _sections(result).items():
        # The queue may be from the target's policies, and then only the real object names it. The labels are edited
        # before the spec, so a queue that this edit drops does not count.
        is_queued = kueue.has_queue(source) or kueue.has_queue(result)
        for key in _edited_keys(title, sent, digests):
            if key == "suspend" and is_queued and not _is_group(title) and not new_sections[title].get(key):
                continue  # When it starts is for Kueue to say.
            if key in new_sections[title]:
                section[key] = new_sections[title][key]
            else:
                section.pop(key, None)
    return _marked(result, stand_in, digests)


def _edited_keys(title: str, sent: Object, digests: Object) -> list[str]:
    """List the keys of one section that the author has changed since they were sent."""
    if title not in digests:
        return []
    earlier, now = map_at(sent, title), map_at(digests, title)
    keys = [key for key in earlier | now if earlier.get(key) != now.get(key)]
    return [*keys, *_RENDERED] if "template" in keys and _is_group(title) else keys


def _with_scaling_of(now: Object, sent: Object) -> Object:
    others = {part: digest for part, digest in sent.items() if part not in _SCALING}
    return others | {part: digest for part, digest in now.items() if part in _SCALING}


def _marked(real: Object, stand_in: Object, digests: Object) -> Object:
    metadata = real["metadata"]
    metadata["labels"] = map_at(metadata, "labels") | {stand_ins.ROLE: stand_ins.REAL}
    marks = {stand_ins.SOURCE: stand_ins.reference_to(stand_in), stand_ins.SENT: orjson.dumps(digests).decode()}
    metadata["annotations"] = map_at(metadata, "annotations") | marks
    return real


def _sent_to(real: Object) -> Object:
    with suppress(orjson.JSONDecodeError):
        return map_at(orjson.loads(text_at(real, "metadata", "annotations", stand_ins.SENT)))
    return {}


def _sections(resource: Object) -> dict[str, Object]:
    """Return the maps whose entries are the parts. The maps are the resource's own, and not copies."""
    found = {part: map_at(resource, "metadata", part) for part in ("labels", "annotations")}
    found["spec"] = map_at(resource, "spec")
    if (cluster := dig(resource, RAY_KINDS[resource["kind"]].cluster_path(resource))) is not None:
        found |= {"spec" if cluster is found["spec"] else "cluster": cluster, "head": map_at(cluster, _HEAD)}
        found |= {_title_of(group): group for group in list_at(cluster, _WORKERS)}
    return found


def _digests(resource: Object) -> Object:
    digests = {}
    inner = {_HEAD, _WORKERS, *RAY_KINDS[resource["kind"]].cluster_path(resource)[1:]}
    for title, section in _sections(resource).items():
        left_out = _RENDERED if _is_group(title) else inner if title in ("spec", "cluster") else ()
        # A Go client writes empty fields back, and that is no edit.
        parts = normalized({key: value for key, value in section.items() if key not in left_out}, title)
        if _is_group(title):
            beside = (section.get(key) or {} for key in _RENDERED[1:])
            parts["template"] = [normalized(section.get("template")), *beside]
        digests[title] = {key: _digest(value) for key, value in parts.items()}
    return digests


def _match_groups(real: Object, source: Object, sent: Object) -> None:
    path = RAY_KINDS[real["kind"]].cluster_path(real)
    cluster, theirs = dig(real, path), dig(source, path)
    if cluster is None or theirs is None:
        if theirs is not None or "head" in sent:
            real["spec"][path[-1]] = deepcopy(theirs)
        return
    groups = {_title_of(group): group for group in list_at(theirs, _WORKERS)}
    kept = {_title_of(group): group for group in list_at(cluster, _WORKERS)}
    kept = {title: group for title, group in kept.items() if title in groups or title not in sent}
    kept |= {title: deepcopy(group) for title, group in groups.items() if title not in sent and title not in kept}
    if kept or _WORKERS in cluster:
        cluster[_WORKERS] = list(kept.values())


def _order_groups(real: Object, titles: list[str]) -> None:
    """Put the worker groups in the author's order, ahead of any that were added to the real object itself."""
    places = {title: place for place, title in enumerate(titles)}
    groups = list_at(real, *RAY_KINDS[real["kind"]].cluster_path(real), _WORKERS)
    groups.sort(key=lambda group: places.get(_title_of(group), len(places)))


def _group_titles(digests: Object) -> list[str]:
    """List the groups in the order in which the author wrote them, which the digests keep."""
    return [title for title in digests if _is_group(title)]


def _title_of(group: Object) -> str:
    return f"group {text_at(group, 'groupName')}"


def _is_group(title: str) -> bool:
    return title == "head" or title.startswith("group ")


def _digest(value: Json) -> str:
    return hashlib.sha256(orjson.dumps(value, default=str, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]
