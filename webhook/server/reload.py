"""The policies of the moment, from the files and from what the watcher sees of the cluster.

The master vets each edit of the files and publishes the good ones, and the workers follow. So a worker that starts
while the files are broken still gets the last good policies. Every process adds the cluster's policy objects for
itself, which is quicker than a round through the master.
"""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from webhook.files.source import InputError, Locations
from webhook.kube.objects import Object, key_of
from webhook.kube.store import NO_STORE
from webhook.policy import assembly, governed, values
from webhook.policy.assembly import Assembly, GoodFiles, Verdict
from webhook.policy.documents import title_of
from webhook.policy.fleet import Fleet
from webhook.policy.namespaces import Namespace, UnseenNamespace
from webhook.policy.policy_set import PolicySet
from webhook.policy.proposals import ExistingPolicies
from webhook.policy.schema import CATALOG_KIND, DECLARATION_KIND, POLICY_KIND, TEAM_KIND
from webhook.server import metrics
from webhook.server.handover import ClusterFiles, NoAnswerError, Shared
from webhook.server.logs import FailureLog, log
from webhook.server.questions import PatientStore

# By then the watch has brought a fetched namespace, unless it is behind; and then it is right to fetch again.
_FETCHED_SECONDS = 10
_LONGEST_MESSAGE = 4096
_FOLLOW_INTERVAL = 0.2
# The policy files by name, or why they could not be read.
_Reading = dict[str, str] | str


class ClusterView:
    """The policy objects and namespace labels in the watcher's files. Without a watcher there are none."""

    def __init__(self, files: ClusterFiles) -> None:
        self.files = files
        # By name. A change makes a new map.
        self.namespaces: Mapping[str, Namespace] = {}
        self._fetched: dict[str, tuple[Namespace, float]] = {}
        self.fleet: Fleet | None = None

    @property
    def objects(self) -> list[Object]:
        found: list[Object] = self.files.objects.value
        return found

    def refresh(self) -> bool:
        """Read the files, and return whether the objects or the fleet changed. New labels take effect by themselves."""
        earlier = self.files.labels.value
        if self.files.labels.refresh():
            self.namespaces = {
                name: self.namespaces[name] if labels == earlier.get(name) else Namespace.of(name, labels)
                for name, labels in self.files.labels.value.items()
            }
        self.files.secrets.refresh()
        self.files.surroundings.refresh()
        if has_new_fleet := self.files.fleet.refresh():
            self.fleet = Fleet.decode(self.files.fleet.value)
        return self.files.objects.refresh() or has_new_fleet

    def namespace(self, name: str) -> Namespace:
        """Look a namespace up without waiting, or raise UnseenNamespace."""
        if found := self.namespaces.get(name):
            return found
        found, until = self._fetched.get(name, (None, 0.0))
        if found is None or until < time.monotonic():
            raise UnseenNamespace(name)
        return found

    def fetch(self, name: str) -> Namespace:
        """Fetch a namespace's labels. The call waits for the API server, so keep the call off the event loop."""
        try:
            found = Namespace.of(name, self.files.ask(namespace=values.namespace(name)))
        except ValueError as error:
            raise NoAnswerError(str(error)) from None
        now = time.monotonic()
        self._fetched[name] = found, now + _FETCHED_SECONDS
        for old in [known for known, (_, until) in self._fetched.copy().items() if until < now]:
            self._fetched.pop(old, None)
        return found

    def is_switched_on(self) -> bool:
        """Ask whether the chart's mutating configuration exists now. Raises NoAnswerError."""
        return not self.files.surroundings.value or bool(self.files.ask(about="isOn"))

    def namespace_now(self, name: str) -> Namespace:
        """Look a namespace up, and fetch the namespace if the watch has not seen it."""
        try:
            return self.namespace(name)
        except UnseenNamespace:
            with suppress(NoAnswerError):
                return self.fetch(name)
            raise

    def objects_with_latest_catalogs(self, *, and_policies: bool) -> list[Object]:
        """List the objects with some kinds read afresh, as one apply or delete may have a catalog and its users."""
        kinds = [CATALOG_KIND, DECLARATION_KIND, *([POLICY_KIND] if and_policies else [])]
        try:
            latest: list[Object] = self.files.ask(kinds=kinds)
        except NoAnswerError:
            return self.objects
        return latest + [stored for stored in self.objects if stored["kind"] not in kinds]

    def report(self, verdicts: Mapping[str, Verdict], policies: PolicySet) -> None:
        """In the master, publish the age of the files and the conditions for the watcher to write."""
        with suppress(OSError):
            metrics.CLUSTER_HEARD.set(self.files.last_sync.stat().st_mtime)
        judged = ((stored, verdicts.get(title_of(stored))) for stored in self.objects)
        conditions = {
            stored["metadata"]["uid"]: _condition(stored, verdict, policies) for stored, verdict in judged if verdict
        }
        with suppress(OSError):
            self.files.conditions.write(conditions)


def _condition(stored: Object, verdict: Verdict, policies: PolicySet) -> Object:
    if stored["kind"] == TEAM_KIND and verdict.reason == "Accepted":
        with suppress(UnseenNamespace):
            verdict = assembly.not_allowed(policies, stored["metadata"]["namespace"]) or verdict
    policy = policies.by_name.get("/".join(filter(None, key_of(stored))))
    if policy and policy.has_expired and stored["kind"] in (POLICY_KIND, TEAM_KIND) and verdict.reason == "Accepted":
        verdict = Verdict("Expired", f"It expired at {policy.expiry}, and matches nothing. What it admitted runs on.")
    return {
        "type": "Accepted",
        "status": str(verdict.reason == "Accepted"),
        "reason": verdict.reason,
        "message": str(verdict)[:_LONGEST_MESSAGE],
        "observedGeneration": stored["metadata"]["generation"],
    }


class LivePolicies:
    """The policies of the moment, in `current`, for the master and for each worker."""

    def __init__(self, path: Locations, run_folder: Path, *, watches_cluster: bool) -> None:
        self._path = path
        self.watches_cluster = watches_cluster
        self._published = Shared(run_folder / "policies.json", {})
        self.cluster = ClusterView(ClusterFiles(run_folder))
        self._files = GoodFiles(path, sees_namespaces=watches_cluster)
        self._rejections = FailureLog("policies not loaded; the last good ones serve")
        sources = self._files.read()
        self._previous: _Reading = sources
        self._settled: _Reading | None = sources
        self._governed_by: tuple[object, object] = None, None
        self._has_news()
        self._publish(sources)
        self._report()

    @property
    def current(self) -> PolicySet:
        return self._loaded.as_of_now()

    def watch(self) -> None:
        """In the master, vet and publish any edit. Files must read the same twice, as a writer may be half way."""
        try:
            reading = self._files.read() if self._path else self._previous
        except InputError as error:
            reading = str(error)
        is_steady, self._previous = reading == self._previous, reading
        self._take_news()
        if is_steady and reading != self._settled:
            self._settled = reading
            self._vet(reading)
        self._report()

    def publish_governed(self) -> None:
        """In the master, tell the keeper which namespaces are governed, if that may have changed."""
        self._take_news()
        file, (policies, namespaces) = self.cluster.files.governed, self._governed_by
        if policies is not self.current or namespaces is not self.cluster.namespaces or not file.path.exists():
            file.write(governed.Reach.of(self.current, self.cluster.namespaces.values()).to_json())
            self._governed_by = self.current, self.cluster.namespaces

    def _has_news(self) -> bool:
        has_news = self.cluster.refresh()
        self._files.fleet = self.cluster.fleet
        return has_news

    def _take_news(self) -> None:
        """In the master, follow the cluster."""
        if self._has_news():
            # A catalog in the cluster can mend or break the files, so they are vetted again.
            self._settled = None
            with suppress(InputError):
                self._use(self._files.with_objects(self.cluster.objects))

    def follow(self) -> None:
        self._catch_up()
        threading.Thread(target=self._follow, name="policy-follower", daemon=True).start()

    def existing(self, *, needs_policies: bool) -> ExistingPolicies:
        """Return the policies that a proposed policy would join. `needs_policies` has those read afresh too."""
        cluster, objects, store = self.cluster, None, NO_STORE
        if self.watches_cluster:
            objects = cluster.objects_with_latest_catalogs(and_policies=needs_policies)
            store = PatientStore(cluster.files)
        return ExistingPolicies(self._published.value, objects, cluster.namespace_now, cluster.fleet, store)

    def _vet(self, reading: _Reading) -> None:
        try:
            if isinstance(reading, str):
                self._reject(reading)
            else:
                self._publish(reading)
        except OSError as error:
            self._settled = None
            self._reject(f"they cannot be handed to the workers ({error}). Make room in the folder for working files.")
        except Exception as error:  # Whatever an edit sets off, the last good policies go on serving.
            self._reject(str(error))

    def _publish(self, sources: dict[str, str]) -> None:
        def hand_on() -> None:
            self._published.write(sources)
            self._published.refresh()

        self._use(self._files.offer(sources, self.cluster.objects, hand_on))
        self._rejections.cause = ""

    def _reject(self, cause: str) -> None:
        if self._rejections.failed(cause, revision=self.current.revision):
            metrics.POLICY_LOAD_ERRORS.inc()

    def _report(self) -> None:
        made = self._assembly
        metrics.POLICY_STALE.set(bool(self._rejections.cause or made.broken))
        if self.watches_cluster:
            self.cluster.report(made.verdicts, self.current)

    def _use(self, made: Assembly) -> None:
        """In the master, take new policies into use, and log the change for the whole replica."""
        earlier: Assembly | None = getattr(self, "_assembly", None)
        self._assembly, self._loaded = made, made.policies.with_namespaces(self.cluster.namespace)
        known = earlier.broken if earlier else ()
        for cause in set(made.broken).difference(known):
            metrics.POLICY_LOAD_ERRORS.inc()
            log("error", "a policy object is broken and not in force", cause=cause)
        if not earlier or self._rejections.cause or earlier.policies.revision != self.current.revision:
            counts = {"policies": len(self.current.policies), "warnings": list(map(str, self.current.warnings))}
            log("info", "policies loaded", revision=self.current.revision, **counts)

    def _follow(self) -> None:
        while True:
            time.sleep(_FOLLOW_INTERVAL)
            self._catch_up()

    def _catch_up(self) -> None:
        if self._published.refresh() | self._has_news():
            self._files.sources = self._published.value
            with suppress(InputError):  # The master reports it.
                # A request reads `current` once, so it sees one whole set.
                made = self._files.with_objects(self.cluster.objects)
                self._loaded = made.policies.with_namespaces(self.cluster.namespace)
        metrics.serve_revision(self.current.revision)
