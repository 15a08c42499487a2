"""The pod that every mutation works on."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass

from webhook.hardware.facts import Grant
from webhook.kinds.pod_sets import PodSetDraft
from webhook.kube import quantity
from webhook.kube.fields import LIMITS, REQUESTS, Field
from webhook.kube.objects import Json, Object
from webhook.kube.pods import amount_in, containers_in, request_in, total
from webhook.notes import Cause, Notes
from webhook.policy.plan import Plan
from webhook.policy.settings import Setting
from webhook.rank import Rank
from webhook.record import history, kueue
from webhook.record.authorship import Authorship


class ShmUser:
    """What a framework keeps in /dev/shm. Sizes are in thousandths of a byte, like every other amount."""

    # The framework's setting that needs the room, the size that the author gave that setting, and a size with a margin.
    setting, own_size, shm_with_room = "", 0, 0

    def fit(self, sized: tuple[int, Cause] | None, *, shm_follows_request: bool) -> tuple[int, Cause] | None:
        """Return the bytes that the framework must be told to keep to, now that /dev/shm is `sized`, if any."""
        return None


@dataclass(slots=True)
class Decided:
    """What the mutations have decided that a framework cannot read from the pod."""

    grant: Grant | None
    # Whether a ratio gave the CPU limit, so that the request is the pod's real size.
    cpu_limit_is_derived: bool
    # The bytes of /dev/shm that the framework must keep to.
    shm_budget: tuple[int, Cause] | None


class Pod(PodSetDraft, Notes):
    """The values of a pod or template under decision, with who wrote each, and the messages for the author.

    The values of an earlier pass stand, unless the annotations have been edited since. A family whose framework must be
    told of changes has a subclass.
    """

    # For a template, the limit of each resource that a LimitRange will give its pods if the template has none.
    default_limits: Mapping[str, int] = {}
    # Whether it is a template for which Kueue will choose a flavor.
    is_queued = False
    # Words why each `when` entry that the pod does not meet has missed. Only `explain` asks.
    missed_entries: Callable[[], dict[Cause, str]] = dict

    def __init__(self, authorship: Authorship) -> None:
        PodSetDraft.__init__(self, authorship.pod_set, authorship.surviving_changes)
        self.authorship, self.role = authorship, authorship.pod_set.role
        self.container_name = self.main.get("name")
        self.problems, self.warnings = [], []
        if authorship.is_stale:
            history.undo(self, authorship.stale)

    def writer(self, field: Field) -> Rank:
        """Return who gave a field its present value."""
        return self.authorship.writer(self, field)

    def may_be_kueues(self, entry: kueue.Entry) -> bool:
        return entry.name in self.authorship.maybe_added_by_kueue

    def is_authors(self, container: Object) -> bool:
        """Whether the author wrote a container, as opposed to the operator."""
        return container is self.main or self.authorship.container_writer(container) is Rank.AUTHOR

    def offer(self, field: Field, setting: Setting, value: Json = None) -> bool:
        """Give a field the setting's value, or `value`, if the setting outranks the field's writer."""
        if wins := setting.rank > self.writer(field):
            self.set(field, setting.value if value is None else value, setting.cause)
        return wins

    def withdraw(self, fields: Container[Field]) -> None:
        """Give some fields the values that they had before an earlier pass changed them."""
        history.undo(self, [change for change in self.changes if change.field in fields])

    def amount(self, field: Field) -> int | None:
        """Return a request or a limit in thousandths."""
        return quantity.parse_or_none(self.get(field))

    @property
    def resources(self) -> Object:
        return {"requests": self.value(REQUESTS), "limits": self.value(LIMITS)}

    def pod_level(self, side: str, name: str) -> int | None:
        """Return the amount of a resource in the pod's own `spec.resources`, under `requests` or `limits`."""
        return amount_in(self.arrived_spec.get("resources"), side, name)

    def spec_as_run(self) -> Object:
        """Return the containers with their present sizes, and with those that the operator will add to a template."""
        containers, init_containers = (
            [container | {"resources": self.resources_of(container)} for container in self.arrived_spec.get(part) or ()]
            for part in ("containers", "initContainers")
        )
        return {"containers": containers + self.containers_to_come(), "initContainers": init_containers}

    def has_room(self, name: str, request: int, limit: int | None) -> bool:
        """Whether the pod's own `spec.resources` can hold this request and limit in the container under decision.

        The API server needs the sum of the requests to fit in both amounts, and each limit to fit in the pod's.
        """
        most_requested, pod_limit = self.pod_level("requests", name), self.pod_level("limits", name)
        if most_requested is None and pod_limit is None:
            return True

        def request_of(container: Object) -> int | None:
            return request if container.get("name") == self.container_name else request_in(container["resources"], name)

        requested = total(self.spec_as_run(), request_of)
        if most_requested is not None and requested > most_requested:
            return False
        return pod_limit is None or max(requested, limit or 0) <= pod_limit

    def other_containers(self) -> dict[str, bool]:
        """Return the name of each container but the main one that a policy may change, and if the operator adds it."""
        others = (container for container in containers_in(self.arrived_spec) if container is not self.main)
        return {other["name"]: False for other in others if other.get("name") and self.is_authors(other)}

    def containers_to_come(self) -> list[Object]:
        """Return the containers that the operator will run beside a template's own, with their sizes."""
        return []

    def shm_user(self) -> ShmUser:
        return ShmUser()

    def declines_gpus(self) -> bool:
        """Whether the author tells the framework that the pod has no GPU. A default then gives the pod none."""
        return False

    def names_model_to_framework(self) -> bool:
        """Whether the author tells the framework which accelerator the pod has. A default then names no other."""
        return False

    def tell_framework(self, plan: Plan, decided: Decided) -> None:
        """Make the framework agree with what the other mutations have changed."""
