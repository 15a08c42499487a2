"""Keeps the last policy files that were good, for the server and the relay alike."""

from collections.abc import Callable, Iterable

from webhook.files.source import Locations, paths_in
from webhook.kube.objects import Object
from webhook.policy import assembly, loader
from webhook.policy.assembly import Assembler, Assembly
from webhook.text import listed


class GoodFiles:
    """The last good policy files, in `sources`, which an edit replaces only if the edit is whole."""

    def __init__(self, path: Locations, *, sees_namespaces: bool) -> None:
        self._path = path
        self._assembler = Assembler(listed(paths_in(path)), sees_namespaces=sees_namespaces)
        self.sources: dict[str, str] = {}

    def read(self) -> dict[str, str]:
        """Read the files as they are now, good or not."""
        return loader.read_sources(self._path)

    def offer(
        self, sources: dict[str, str], objects: Iterable[Object], hand_on: Callable[[], None] = lambda: None
    ) -> Assembly:
        """Assemble files with the cluster's objects and keep the files, or raise. `hand_on` runs for new files."""
        # Files that were good may since have lost their catalog, and still serve.
        may_lack = not self.sources or sources == self.sources
        made = self._assembler.assemble(sources, assembly.documents_of(objects), may_lack=may_lack)
        if sources != self.sources:
            hand_on()
            self.sources = sources
        return made

    def with_objects(self, objects: Iterable[Object]) -> Assembly:
        """Assemble the last good files with the cluster's objects."""
        return self.offer(self.sources, objects)
