"""The policies by which the relay finds a target: the same files and objects as the webhook's."""

import threading
from contextlib import suppress

from webhook.cluster.api import Api
from webhook.cluster.policy_objects import PolicyInformers
from webhook.files.source import InputError, Locations, paths_in
from webhook.logs import FailureLog
from webhook.policy import assembly, loader
from webhook.policy.assembly import Assembler
from webhook.policy.namespaces import Namespace
from webhook.policy.policy_set import PolicySet
from webhook.text import listed


class RelayPolicies:
    """Reads the policies at each use, so that a stand-in never meets older policies than at its admission."""

    def __init__(self, api: Api, path: Locations, *, watches_cluster: bool) -> None:
        self._path = path
        self._assembler = Assembler(listed(paths_in(path)), sees_namespaces=watches_cluster)
        self._lock = threading.Lock()
        self._objects_changed = threading.Event()
        self.informers = PolicyInformers(api, self._objects_changed.set, lambda: None) if watches_cluster else None
        self._sources: dict[str, str] = {}
        self._good_sources: dict[str, str] = {}
        self._current: PolicySet | None = None
        self._failures = FailureLog("policies not loaded; the last good ones serve")

    def current(self) -> PolicySet:
        """Return the last good policies. Raise only if the files have never been good."""
        with self._lock:
            try:
                sources = loader.read_sources(self._path)
                if sources != self._sources or self._objects_changed.is_set():
                    self._objects_changed.clear()
                    self._sources = sources
                    self._current, self._good_sources, self._failures.cause = self._assemble(sources), sources, ""
            except InputError as error:
                if self._current is None:
                    raise
                self._failures.failed(str(error))
                with suppress(InputError):
                    self._current = self._assemble(self._good_sources)
            assert self._current
            return self._current

    def _assemble(self, sources: dict[str, str]) -> PolicySet:
        live = self.informers
        documents = assembly.documents_of(live.objects() if live else ())
        may_lack = self._current is None or sources == self._good_sources
        policies = self._assembler.assemble(sources, documents, may_lack=may_lack).policies
        return policies.with_namespaces(lambda name: Namespace.of(name, live.labels(name))) if live else policies
