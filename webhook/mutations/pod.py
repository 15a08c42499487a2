"""What every mutation works on."""

from collections.abc import Callable

from webhook.authorship import Authorship, history
from webhook.kube import pods, quantity
from webhook.kube.fields import Field
from webhook.kube.objects import Json, Object
from webhook.notes import Cause, Note
from webhook.policy.settings import Setting
from webhook.rank import Rank
from webhook.ray.fields import RayDraft
from webhook.ray.start import Start
from webhook.record import Record


class RayPod(RayDraft):
    """A Ray pod or template under edit, which knows who wrote each value and gathers what its author must be told.

    It carries on from an earlier pass, whose values stand unless the annotations have been edited since.
    """

    def __init__(self, authorship: Authorship) -> None:
        super().__init__(authorship.target, authorship.standing)
        self.authorship = authorship
        self.target = authorship.target
        self.role = authorship.target.role
        self.problems: list[Note] = []
        self.warnings: list[Note] = []
        history.undo(self, authorship.stale)

    def writer(self, field: Field) -> Rank:
        return self.authorship.writer(self, field)

    def is_authors(self, container: Object) -> bool:
        return container is self.container or self.authorship.container_writer(container) is Rank.AUTHOR

    def offer(self, field: Field, setting: Setting, value: Json = None) -> bool:
        """Give a field the setting's value, or `value`, if the setting outranks the field's writer."""
        if wins := setting.rank > self.writer(field):
            self.set(field, setting.value if value is None else value, setting.cause)
        return wins

    def withdraw(self, which: Callable[[Field], bool]) -> None:
        """Give the chosen fields back to whoever wrote them before raypolicy did."""
        history.undo(self, [change for change in self.changes if which(change.field)])

    def refuse(self, text: str, about: Cause | None = None) -> None:
        self.problems.append(Note(text, about))

    def warn(self, text: str, about: Cause | None = None) -> None:
        self.warnings.append(Note(text, about))

    def amount(self, field: Field) -> int | None:
        return quantity.parse_or_none(self.get(field))

    def chosen_resources(self) -> Object:
        return self.authorship.chosen_resources(self)

    def stored_record(self) -> Record | None:
        return self.authorship.record

    @property
    def start(self) -> Start:
        return Start.of(self)

    @property
    def containers(self) -> list[Object]:
        return pods.containers_in(self.spec)
