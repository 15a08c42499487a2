"""The update rule: a stored template changes only when its author changes it.

A changed template starts a second cluster under a RayService and recreates every pod under `upgradeStrategy: Recreate`.
So the stored and the incoming template are compared as their author wrote them.
"""

from typing import NamedTuple

from webhook import kueue, record
from webhook.authorship import Authorship, applies, history
from webhook.authorship.history import take_back
from webhook.engine import refresh
from webhook.engine.inheritance import Inheritance
from webhook.kube.fields import ANNOTATIONS, Field
from webhook.kube.meaning import meaning
from webhook.kube.objects import Json, Object, dig, map_at
from webhook.mutations.devices import SHARING_ANNOTATIONS
from webhook.policy.plan import Plan
from webhook.rank import Rank
from webhook.ray import start, targets
from webhook.ray.fields import RayDraft
from webhook.ray.targets import Target

__all__ = ["Update", "Verdict", "differ", "differ_in_record_only", "drops_enforced_value", "judge", "take_back"]

_WRITTEN_KEYS = ("template", "rayStartParams", "resources", "labels")


class Update(NamedTuple):
    """What an update of a Ray resource means for all its groups."""

    old: Object
    old_inheritance: Inheritance
    new_inheritance: Inheritance
    flips_suspend: bool
    is_suspended: bool
    is_elastic: bool
    # Whether the stored resource has the marks of Kueue's admission, and the incoming one.
    was_admitted: bool
    is_admitted: bool
    # Whether it applies a manifest, as opposed to editing the live object.
    is_applied: bool
    is_refresh: bool

    @classmethod
    def of(
        cls, old: Object, new: Object, inheritances: tuple[Inheritance, Inheritance], field_manager: str
    ) -> "Update":
        suspension = targets.suspension(new)
        return cls(
            old,
            *inheritances,
            flips_suspend=targets.suspension(old) != suspension,
            is_suspended=any(suspension),
            is_elastic=kueue.is_elastic(new),
            was_admitted=_is_admitted(old),
            is_admitted=_is_admitted(new),
            is_applied=applies.is_apply(old, new, field_manager),
            is_refresh=refresh.is_asked_for(old, new) and not targets.is_owned_by_ray(new),
        )


class Verdict(NamedTuple):
    """Keep a group or render it."""

    # The group to store, or None to render it.
    keep: Object | None
    # The incoming group was rendered elsewhere, as by `mutate`. Accept it if today's policies give the same result.
    unless_current: bool = False


RENDER = Verdict(None)


def judge(stored: Authorship, incoming: Authorship, update: Update) -> Verdict:
    if _is_stopped_by_kueue(stored, incoming, update):
        return Verdict(_as_stopped(stored, incoming))
    kept = _if_unedited(stored, incoming.under(stored.record), update)
    if incoming.record is None or incoming.record == stored.record:
        return Verdict(kept)
    # It has another record than the stored one: from `mutate`, from its owner, or from us before a reinvocation.
    if kept is None and stored.record:
        kept = _if_unedited(stored, incoming, update)
    return Verdict(kept, unless_current=kept is not None and not incoming.target.is_owned)


def differ(old: Target, new: Target) -> bool:
    """Whether two versions of a group give different pods."""
    return bool(
        _beside_template(old.document) != _beside_template(new.document) or meaning(old.pod) != meaning(new.pod)
    )


def differ_in_record_only(old: Target, new: Target) -> bool:
    drafts = RayDraft(old), RayDraft(new)
    for draft in drafts:
        draft.write(record.RECORD_FIELD, None)
    return not differ(*(old._replace(document=draft.document) for draft in drafts))


def drops_enforced_value(stored: Authorship, kept: Target, plan: Plan) -> bool:
    """Anyone can flip `suspend` as Kueue does. That must be no way round the policies, as pods may not be judged."""
    before, after = RayDraft(stored.before_kueue), RayDraft(kept)
    enforced = [change.field for change in stored.standing if change.field.kind.has_keys and change.new is not None]
    enforced += map(ANNOTATIONS, SHARING_ANNOTATIONS)
    enforced += (
        key
        for key, setting in plan.settings.items()
        if type(key) is Field and setting.rank is Rank.OVERRIDE and before.get(key) == setting.value
    )
    return not all(field.same(before.get(field), after.get(field)) for field in enforced)


def _if_unedited(stored: Authorship, incoming: Authorship, update: Update) -> Object | None:
    before, after = stored.authored, incoming.authored
    if update.old_inheritance.asked_of(before) != update.new_inheritance.asked_of(after):
        return None
    if map_at(before.document, "labels") != map_at(after.document, "labels"):
        return None  # They become the pods' labels, and so decide which policies match.
    # What Ray was told, and how, depends on two of the resource's annotations.
    if _launch_of(before) != _launch_of(after) and any(map(start.resources_set_by, stored.standing)):
        return None
    # An edit of the start parameters matters only if we patched the group, as our changes may depend on them.
    if stored.record and _beside_template(before.document) != _beside_template(after.document):
        return None
    if meaning(before.pod) == meaning(after.pod):
        kept = stored.target
        if update.flips_suspend and update.is_suspended:
            kept = kept.with_pod(
                kueue.without(kept.pod, (e for e in stored.kueues.certain if not e.outlasts_admission))
            )
        return _restored(kept.document, incoming.target.document, _WRITTEN_KEYS if stored.record else ("template",))
    # Kueue edits templates as it flips `suspend`. With `beforeKueue` in the record, we require its labels as proof.
    may_be_kueues = not (stored.record and stored.record.before_kueue is not None) or kueue.is_admitted(
        incoming.target.pod
    )
    if update.flips_suspend and may_be_kueues and kueue.could_have_made(before.pod, after.pod):
        return _with_our_changes(incoming, stored.record)
    return None


def _is_stopped_by_kueue(stored: Authorship, incoming: Authorship, update: Update) -> bool:
    old, new = stored.target, incoming.target
    return (
        update.flips_suspend
        and update.is_suspended
        and not update.is_applied
        and update.was_admitted
        and not update.is_admitted
        and update.old_inheritance.asked == update.new_inheritance.asked
        and _beside_template(old.document) == _beside_template(new.document)
        and kueue.could_have_made(old.pod, new.pod)
    )


def _as_stopped(stored: Authorship, incoming: Authorship) -> Object:
    """Kueue puts back what it queued, which undoes any edit since, and our record of it. Only its additions may go."""
    kept = stored.before_kueue.with_pod(kueue.with_added(stored.before_kueue.pod, incoming.kueues.certain))
    arrived: Object = incoming.target.document
    return arrived if meaning(kept.pod) == meaning(incoming.target.pod) else arrived | {"template": kept.pod}


def _is_admitted(resource: Object) -> bool:
    return any(kueue.is_admitted(target.pod) for target in targets.template_targets(resource))


def _launch_of(target: Target) -> tuple[bool, bool]:
    return target.overwrites_command, target.is_resized_in_place


def _beside_template(group: Json) -> list[Json]:
    """The group may be malformed, and no map at all."""
    maps = [dig(group, (key,)) or {} for key in ("rayStartParams", "resources", "labels")]
    return [*maps, dig(group, ("numOfHosts",)) or 1]


def _restored(old: Object, new: Object, keys: tuple[str, ...]) -> Object:
    kept = {key: value for key, value in new.items() if key in old or key not in keys}
    return kept | {key: old[key] for key in keys if key in old}


def _with_our_changes(incoming: Authorship, stored: record.Record | None) -> Object:
    """Kueue sends the stored template with its additions. A manifest that flips `suspend` comes without our changes."""
    if incoming.is_rendered_as(stored) or not (stored or record.is_marked(incoming.target.pod)):
        return incoming.arrived.original
    draft = RayDraft(incoming.authored.with_pod(kueue.with_added(incoming.authored.pod, incoming.kueues.certain)))
    if stored:
        history.redo(draft, stored.changes)
        draft.write(record.RECORD_FIELD, record.encode(draft.changes, *stored[1:]))
    return draft.document
