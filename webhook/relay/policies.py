"""The policies by which the relay finds a target: the same files and objects as the webhook's."""

import threading
from contextlib import suppress

from webhook.cluster.api import Api
from webhook.cluster.policy_objects import PolicyInformers
from webhook.files.source import InputError, Locations, paths_in
from webhook.logs import log
from webhook.policy import assembly, loader
from webhook.policy.assembly import Assembler
from webhook.policy.namespaces import Namespace
from webhook.policy.policy_set import PolicySet
from webhook.text import listed


class RelayPolicies:
    """They are read when they are needed, so a stand-in never meets older ones than it was admitted under."""

    def __init__(self, api: Api, path: Locations, *, watches_cluster: bool) -> None:
        self._path = path
        self._assembler = Assembler(listed(paths_in(path)), sees_namespaces=watches_cluster)
        self._lock = threading.Lock()
        self._objects_changed = threading.Event()
        self.mirrors = PolicyInformers(api, self._objects_changed.set, lambda: None) if watches_cluster else None
        self._sources: dict[str, str] = {}
        self._good_sources: dict[str, str] = {}
        self._current: PolicySet | None = None
        self._failure = ""

    def current(self) -> PolicySet:
        """Raises only if the files have never been good."""
        with self._lock:
            try:
                sources = loader.read_sources(self._path)
                if sources != self._sources or self._objects_changed.is_set():
                    self._objects_changed.clear()
                    self._sources = sources
                    self._current, self._good_sources, self._failure = self._assemble(sources), sources, ""
            except InputError as error:
                if self._current is None:
                    raise
                self._fall_back(str(error))
            assert self._current
            return self._current

    def _fall_back(self, cause: str) -> None:
        if cause != self._failure:
            log("error", "policies not loaded; the last good ones serve", cause=cause)
        self._failure = cause
        with suppress(InputError):
            self._current = self._assemble(self._good_sources)

    def _assemble(self, sources: dict[str, str]) -> PolicySet:
        mirrors = self.mirrors
        policies = self._assembler.assemble(
            sources, assembly.documents_of(mirrors.objects() if mirrors else ())
        ).policies
        return policies.with_namespaces(lambda name: Namespace.of(name, mirrors.labels(name))) if mirrors else policies
