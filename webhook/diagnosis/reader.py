"""Reads as much of a cluster as the caller may, the relay's traces included, and keeps a list of the rest."""

from datetime import UTC, datetime, timedelta
from functools import cached_property

from webhook import families, stand_ins
from webhook.cluster.api import FORBIDDEN, NOT_FOUND, Api, ClusterError
from webhook.cluster.store import Snapshot
from webhook.kube.objects import Object, dig, text_at, uid_of
from webhook.policy import values

_USUAL_DELAY = timedelta(seconds=5)


class Reader:
    """Gives None for a read that is forbidden. `namespace` limits the namespaced lists, and None means all."""

    def __init__(self, api: Api, namespace: str | None) -> None:
        self.api = api
        self.namespace = namespace
        self.store = Snapshot(api)
        # What could not be read, and the API server's reason.
        self.unread: dict[str, str] = {}
        self.has_read_a_list = False

    def quiet(self) -> "Reader":
        """Return a reader for what the caller can do without: what that one may not read is not reported."""
        return Reader(self.api, self.namespace)

    def everywhere(self, what: str, path: str, **query: str) -> list[Object] | None:
        """List a collection by its path. A kind that is not installed has no objects."""
        try:
            found = list(self.api.items(path, **query))
        except ClusterError as error:
            return [] if error.status == NOT_FOUND else self._note(what, error)
        self.has_read_a_list = True
        return found

    def if_installed(self, path: str) -> list[Object]:
        """List a collection whose path has a `*` for its version. An unreadable one is noted, and counts as empty."""
        group, _, plural = path.removeprefix("/apis/").partition("/*/")
        root = self.root_of(group)
        return (self.everywhere(plural, f"{root}/{plural}") if root else None) or []

    def namespaced(self, root: str, plural: str, **query: str) -> list[Object] | None:
        within = f"/namespaces/{self.namespace}" if self.namespace else ""
        return self.everywhere(plural, f"{root}{within}/{plural}", **query)

    def nodes(self) -> list[Object] | None:
        return self.everywhere("nodes", "/api/v1/nodes")

    def latest_messages(self, *field_selectors: str) -> dict[str, str]:
        """Return the message of the latest selected event about each object, by the object's uid."""
        events = (event for text in field_selectors for event in self.events(text))
        oldest_first = sorted(events, key=lambda event: text_at(event, "lastTimestamp"))
        return {text_at(event, "involvedObject", "uid"): text_at(event, "message") for event in oldest_first}

    def events(self, field_selector: str) -> list[Object]:
        """List the selected events, or none if events may not be read."""
        return self.namespaced("/api/v1", "events", fieldSelector=field_selector) or []

    def root_of(self, group: str) -> str | None:
        """Return the path of an API group's preferred version, if the group is installed."""
        try:
            return "/apis/" + text_at(self.api.get(f"/apis/{group}"), "preferredVersion", "groupVersion")
        except ClusterError as error:
            if error.status != NOT_FOUND:
                self._note(f"the API group {group}", error)
            return None

    def _note(self, what: str, error: ClusterError) -> list[Object] | None:
        if error.status != FORBIDDEN:
            raise error
        self.unread[what] = str(error)
        return None


class Relayed:
    """Reads the relay's events, and the real objects where the caller has the rights."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def obstacle(self, stand_in: Object) -> str | None:
        """Return the relay's latest reason why a stand-in's real object is not made, or has no pods."""
        if _is_made(stand_in):
            return text_at(stand_in, "metadata", "annotations", stand_ins.LACKS) or None
        return self._events.get(uid_of(stand_in))

    def real_of(self, stand_in: Object) -> Object | None:
        """Read a stand-in's real object, if there is one and the caller has the rights."""
        resource, name = families.BUNDLED.kind_of(stand_in).resource, stand_in["metadata"]["name"]
        try:
            target = values.namespace(stand_ins.target_of(stand_in))
            real = self._reader.api.get(f"{resource.path(target)}/{name}")
        except (ValueError, ClusterError):
            return None
        return real if stand_ins.source_of(real) == stand_ins.reference_to(stand_in) else None

    def is_unserved(self, stand_in: Object) -> bool:
        """Whether a stand-in has waited too long for its real object, or lacks the real object's state."""
        if real := self.real_of(stand_in):
            paths = (("status", key) for key in ("jobDeploymentStatus", "state", "serviceStatus"))
            return any(dig(real, path) != dig(stand_in, path) for path in paths)
        age = datetime.now(UTC) - datetime.fromisoformat(stand_in["metadata"]["creationTimestamp"])
        return not _is_made(stand_in) and not self.obstacle(stand_in) and age > _USUAL_DELAY

    @cached_property
    def _events(self) -> dict[str, str]:
        return self._reader.latest_messages(f"source={stand_ins.RELAY}")


def _is_made(stand_in: Object) -> bool:
    placement = stand_ins.progress_of(stand_in)
    return placement is not None and placement.is_made
