"""Reads as much of a cluster as the caller may, and keeps a list of the rest."""

from webhook.cluster.api import FORBIDDEN, NOT_FOUND, Api, ClusterError
from webhook.kube.objects import Object, text_at


class Reader:
    """A read that is forbidden gives None. `namespace` limits the namespaced lists; None means all namespaces."""

    def __init__(self, api: Api, namespace: str | None) -> None:
        self.api = api
        self.namespace = namespace
        # What could not be read, and the API server's reason.
        self.unread: dict[str, str] = {}
        self.has_read_a_list = False

    def everywhere(self, what: str, path: str, **query: str) -> list[Object] | None:
        """A kind that is not installed has no objects."""
        try:
            found = list(self.api.items(path, **query))
        except ClusterError as error:
            return [] if error.status == NOT_FOUND else self._note(what, error)
        self.has_read_a_list = True
        return found

    def namespaced(self, root: str, plural: str, **query: str) -> list[Object] | None:
        within = f"/namespaces/{self.namespace}" if self.namespace else ""
        return self.everywhere(plural, f"{root}{within}/{plural}", **query)

    def root_of(self, group: str) -> str | None:
        """The path of an API group's preferred version, if the group is installed."""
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
