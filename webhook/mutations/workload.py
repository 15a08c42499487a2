"""Sets a workload's own fields: its queue, its labels and its lifetime."""

from collections.abc import Callable

from webhook.kinds.workload_kind import WorkloadKind
from webhook.kube.fields import LABELS, Field
from webhook.kube.objects import Object
from webhook.notes import Cause, Note
from webhook.policy.plan import Plan
from webhook.policy.settings import Setting
from webhook.rank import Rank
from webhook.record.resource import PRIORITY, QUEUE, ResourceDraft

_QUEUE_SETTINGS = {QUEUE: "queue", PRIORITY: "queuePriority"}


class WorkloadUnderEdit(ResourceDraft):
    """A workload whose own fields are under edit. A family with rules for their combination has a subclass."""

    # The fields other than a suspension without which Kueue refuses a workload that has a queue.
    needed_by_kueue: tuple[Field, ...] = ()

    def __init__(self, resource: Object, kind: WorkloadKind) -> None:
        super().__init__(resource, kind)
        self.problems: list[Note] = []
        self.warnings: list[Note] = []

    def settings_in(self, plan: Plan) -> dict[Field, Setting]:
        """Return the plan's settings, other than the queue's, by the field that each is for."""
        lifetimes = {field: plan.settings[key] for key, field in self.kind.lifetimes.items() if key in plan.settings}
        return dict(plan.fields(LABELS)) | lifetimes

    def offer(self, field: Field, setting: Setting) -> None:
        """Give a field the setting's value, if the setting outranks the field's writer."""
        if setting.rank > self.writer(field):
            self.set(field, setting.value, setting.cause)

    def enqueue(self, plan: Plan, has_kueue: Callable[[], bool]) -> None:
        """Give a new workload its queue, and hold the workload back, as Kueue's own webhook has run already."""
        asked = list(filter(None, map(plan.settings.get, _QUEUE_SETTINGS.values())))
        if not self.can_have_queue():
            idle = (setting for setting in asked if setting.rank is Rank.ANNOTATION)
            self.warnings += (setting.note("no effect, as Kueue does not queue this resource.") for setting in idle)
        elif asked and not has_kueue():
            self.warnings += (setting.note("no effect, as this cluster has no Kueue.") for setting in asked)
        else:
            self._offer_queue(plan)
            if cause := self.cause_of(QUEUE):
                self.hold_for_kueue(cause)

    def requeue(
        self, plan: Plan, stored: ResourceDraft, has_kueue: Callable[[], bool], *, is_waiting: bool, is_edited: bool
    ) -> None:
        """Correct the queue and the priority of a workload that waits. `is_edited` says that an annotation asks."""
        if is_waiting and self.cause_of(QUEUE) and not has_kueue():
            # Nothing would ever resume it.
            self.take_back_fields((*_QUEUE_SETTINGS, *self.suspensions))
        elif is_waiting and self.get(QUEUE) and any(map(self.get, self.suspensions)):
            # Kueue refuses the removal of a priority, so a value that nothing replaces stays.
            self.take_back_fields(field for field, key in _QUEUE_SETTINGS.items() if key in plan.settings)
            self._offer_queue(plan)
        elif is_edited:
            for field, key in _QUEUE_SETTINGS.items():
                setting = plan.settings.get(key)
                if setting and setting.rank is Rank.ANNOTATION and setting.value != stored.get(field):
                    why = "the workload does not wait in a queue. Delete it and create it again."
                    self.warnings.append(setting.note(f"no effect, as {why}"))

    def _offer_queue(self, plan: Plan) -> None:
        for field, key in _QUEUE_SETTINGS.items():
            if (setting := plan.settings.get(key)) and (field == QUEUE or self.get(QUEUE)):
                self.offer(field, setting)
            elif setting and setting.rank is Rank.ANNOTATION:
                self.warnings.append(setting.note("no effect, as the workload has no queue."))

    def can_have_queue(self) -> bool:
        """Whether Kueue queues workloads of this kind and form."""
        return self.kind.has_queues

    def hold_for_kueue(self, cause: Cause) -> None:
        """Suspend the workload, or refuse a workload that Kueue could not manage."""
        for field in self.suspensions:
            self.set(field, True, cause)

    def make_valid(self) -> None:
        """Complete or take back raypolicy's changes, so that the operator accepts their combination."""

    def deadline(self) -> int | None:
        """Return the seconds for which the workload may run: None for no limit, and 0 for a kind that has none."""
        field = self.kind.lifetimes.get("activeDeadlineSeconds")
        seconds = self.get(field) if field else 0
        return seconds if isinstance(seconds, int) else None
