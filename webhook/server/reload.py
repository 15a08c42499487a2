"""Policy reload. The master vets each edit and publishes the good ones; the workers follow what is published.

So a worker that starts while the files are broken still gets the last good policies.
"""

import threading
import time
from pathlib import Path

import orjson

from webhook.files.source import InputError, Locations, paths_in
from webhook.logs import log
from webhook.policy import loader
from webhook.policy.rules import PolicySet
from webhook.server import metrics
from webhook.text import listed

_FOLLOW_INTERVAL = 0.25


class LivePolicies:
    def __init__(self, path: Locations, run_folder: Path) -> None:
        self._path = path
        self._published = run_folder / "policies.json"
        sources = loader.read_sources(path)
        self._settled: dict[str, str] | str = sources
        self._previous: dict[str, str] | str = sources
        self._publish(sources)

    def watch(self) -> None:
        """In the master, about once a second. Files must read the same twice, as a writer may be half way."""
        if self._path is None:
            return
        reading: dict[str, str] | str
        try:
            reading = loader.read_sources(self._path)
        except InputError as error:
            reading = str(error)
        is_steady, self._previous = reading == self._previous, reading
        if not is_steady or reading == self._settled:
            return
        self._settled = reading
        try:
            if isinstance(reading, str):
                self._reject(reading)
            else:
                self._publish(reading)
        except Exception as error:  # Whatever an edit sets off, the last good policies go on serving.
            self._reject(str(error))

    def follow(self) -> None:
        """In a new worker."""
        metrics.POLICY_REVISION.labels(self.current.revision).set(1)
        threading.Thread(target=self._follow, name="policy-follower", daemon=True).start()

    def _publish(self, sources: dict[str, str]) -> None:
        policies = self._compile(sources)
        draft = self._published.with_suffix(".new")
        draft.write_bytes(orjson.dumps(sources))
        draft.replace(self._published)
        self.current, self._version = policies, self._published_version()
        metrics.POLICY_STALE.set(0)
        warnings = [str(warning) for warning in policies.warnings]
        log("info", "policies loaded", revision=policies.revision, policies=len(policies.policies), warnings=warnings)

    def _reject(self, cause: str) -> None:
        metrics.POLICY_LOAD_ERRORS.inc()
        metrics.POLICY_STALE.set(1)
        log("error", "policies not loaded; the last good ones serve", revision=self.current.revision, cause=cause)

    def _follow(self) -> None:
        while True:
            time.sleep(_FOLLOW_INTERVAL)
            try:
                if (version := self._published_version()) == self._version:
                    continue
                policies = self._compile(orjson.loads(self._published.read_bytes()))
            except OSError:
                continue
            metrics.POLICY_REVISION.labels(self.current.revision).set(0)
            # A request reads `current` once, so it sees one whole set.
            self.current, self._version = policies, version
            metrics.POLICY_REVISION.labels(policies.revision).set(1)

    def _compile(self, sources: dict[str, str]) -> PolicySet:
        return loader.compile_sources(sources, where=listed(paths_in(self._path)))

    def _published_version(self) -> tuple[int, int]:
        status = self._published.stat()
        return status.st_ino, status.st_mtime_ns
