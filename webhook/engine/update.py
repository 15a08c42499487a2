"""How an update of a workload differs from the stored one, and what that does to the pods that run."""

from collections.abc import Sequence

from webhook import families
from webhook.engine import concern
from webhook.engine.inheritance import Inheritance
from webhook.engine.request import Request
from webhook.kinds.pod_sets import PodSet
from webhook.kube.editor import Editor
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Object, as_text, dig
from webhook.policy.annotations import REFRESH
from webhook.record import kueue
from webhook.record.applies import Applies
from webhook.text import listed

QUEUE_NAMES = ("queue", "queue-priority")
_REFRESH_PATH = ("metadata", "annotations", REFRESH)
# A group before and after an update that changes its pods.
Edit = tuple[PodSet, PodSet]


class Update:
    """A stored workload, and how the incoming one differs from it."""

    def __init__(self, old: Inheritance, new: Inheritance, request: Request, table: families.Table) -> None:
        self.old, self.new, self.request, kind = old, new, request, new.kind
        self.old_groups = {pod_set.key: pod_set for pod_set in reversed(old.pod_sets)}
        self.adds_or_removes_groups = self.old_groups.keys() != {pod_set.key for pod_set in new.pod_sets}
        self.old_applies, self.new_applies = Applies(old.workload, table.find), Applies(new.workload, table.find)
        # Whether the update applies a manifest, as opposed to editing the live object.
        self.is_applied = self.new_applies.is_apply(self.old_applies, request.field_manager)

        # Whether it changes raypolicy's annotations on the workload itself.
        self.edits_annotations = new.annotations != old.annotations
        self.edits_queue = any(new.annotations.get(name) != old.annotations.get(name) for name in QUEUE_NAMES)
        # Removing the annotation asks for nothing, or applying a manifest that lacks it would restart the workload.
        self.asks_for_refresh = dig(new.workload, _REFRESH_PATH) not in (None, dig(old.workload, _REFRESH_PATH))
        # A general workload that was none of raypolicy's business has never been judged.
        is_new_to_us = kind.family.is_general and not concern.is_of_concern(old.workload, kind.family, table)
        self.is_refresh = (self.asks_for_refresh or is_new_to_us) and not new.is_owned

        self.may_be_from_kueue = request.may_be_from_kueue(kind.family)
        self.is_elastic = kueue.is_elastic(new.workload)
        self.was_admitted = any(kueue.is_admitted(pod_set.pod) for pod_set in old.pod_sets)
        self.is_admitted = any(kueue.is_admitted(pod_set.pod) for pod_set in new.pod_sets)
        self._old_suspension = kind.suspension(old.workload)
        # Kueue lets the queue of such a workload change.
        self.is_waiting = any(self._old_suspension) and not (self.was_admitted or kind.is_finished(old.workload))
        self.read_suspension(new.workload)

    def read_suspension(self, workload: Object) -> None:
        """Read the suspension of the incoming workload, which deciding on its own fields can change."""
        suspension = self.new.kind.suspension(workload)
        self.is_suspended, self.flips_suspend = any(suspension), suspension != self._old_suspension
        self.suspends = self.is_suspended and self.flips_suspend

    def consequence_of(self, edits: Sequence[Edit]) -> tuple[str, bool] | None:
        """Word what the changed groups do to the running pods, and say if that can fail the job."""
        kind, workload = self.new.kind, self.new.workload
        if not edits or self.is_suspended or kind.is_finished(workload):
            return None
        if kind.rolls and not (self.asks_for_refresh or self.edits_annotations):
            return None  # Its author expects that.
        edit = f"the edit of {listed(new.title for _, new in edits)}"
        is_watched = self.was_admitted and not (self.is_elastic or self.new.is_owned)
        if not (is_watched and any(kueue.requeues_for(old.pod, new.pod) for old, new in edits)):
            return f"{edit} {kind.effect_of_edit(workload)}", False
        if kind.survives_requeue(workload):
            return f"{edit} will restart all pods: Kueue stops the workload and queues it again.", False
        why = "Kueue restarts it while the old pods terminate, and the operator counts those as failed"
        return f"{edit} can fail the job: {why}. The safe way is to delete the job and apply it again.", True


def differ(old: PodSet, new: PodSet) -> bool:
    """Whether two versions of a group give different pods."""
    beside = new.beside_template
    return bool(beside(old.document) != beside(new.document) or normalized(old.pod) != normalized(new.pod))


def with_refresh(workload: Object) -> Object:
    """Return the update of a live workload that asks for today's policies, by a new value of the annotation."""
    editor = Editor(workload)
    editor.set(_REFRESH_PATH, as_text(dig(workload, _REFRESH_PATH)) + "+")
    return editor.document
