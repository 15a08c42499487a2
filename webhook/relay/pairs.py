"""Brings one stand-in and its real object into step. Every step reads the live objects, and may be repeated."""

import hashlib
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter

from webhook import stand_ins
from webhook.cluster import installation
from webhook.cluster.api import CONFLICT, NOT_FOUND, Api, ClusterError, timestamp
from webhook.cluster.store import LiveStore
from webhook.engine import decide
from webhook.engine.relaying import RAY_KINDS
from webhook.kinds.workload_kind import Progress
from webhook.kube.objects import Object, dig, list_at, map_at, text_at
from webhook.kube.pods import account_in
from webhook.kube.store import Reference, Store
from webhook.policy import values
from webhook.policy.policy_set import PolicySet
from webhook.relay import edits
from webhook.server.logs import log
from webhook.text import listed

REGISTRY = CollectorRegistry()
ACTIONS = Counter("raypolicy_relay_actions", "What the relay has done", ("kind", "action"), registry=REGISTRY)
_AS_RELAY = {"fieldManager": stand_ins.RELAY}
# A namespace, an account or a policy that is applied together with a job may arrive a little after it.
_PATIENCE_SECONDS = 20
_REFUSALS = (400, 403, NOT_FOUND, CONFLICT, 413, 422)


class Key(NamedTuple):
    """The kind, namespace and name of a stand-in, which may be gone."""

    kind: str
    namespace: str
    name: str

    def path_in(self, namespace: str) -> str:
        return f"{RAY_KINDS[self.kind].resource.path(namespace)}/{self.name}"


class ObstacleError(Exception):
    """What keeps a real object from being made or edited. An obstacle that `may_pass` never fails a job."""

    def __init__(self, reason: str, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.reason, self.may_pass = reason, may_pass


class Pairs:
    """Brings any pair into step, and tells authors what holds theirs up."""

    def __init__(self, api: Api, policies: Callable[[], PolicySet]) -> None:
        self._api, self._policies = api, policies
        # For each stand-in that is held up: its uid, since when, and what its author was last told.
        self._held_up: dict[Key, tuple[str, float, str]] = {}

    def reconcile(self, key: Key, seen: Iterable[Object]) -> bool:
        """Bring a pair into step, and return whether all is done. `seen` are the real objects that name the key."""
        pair = _Pair(self._api, self._policies, key)
        try:
            pair.reconcile(seen)
        except ObstacleError as obstacle:
            if not self._report(key, pair.stand_in, obstacle):
                return False
        self._held_up.pop(key, None)
        return True

    def _report(self, key: Key, stand_in: Object, obstacle: ObstacleError) -> bool:
        """Tell the author of an obstacle, fail a job that has waited too long, and return whether the job failed."""
        uid, now = stand_in["metadata"]["uid"], time.monotonic()
        known, since, said = self._held_up.get(key, (uid, now, ""))
        if known != uid:
            since, said = now, ""
        if said != str(obstacle):
            self._tell(key, stand_in, obstacle)
        self._held_up[key] = uid, now if obstacle.may_pass else since, str(obstacle)
        if key.kind != "RayJob" or obstacle.may_pass or now - since < _PATIENCE_SECONDS:
            return False
        failure = {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED", "reason": "SubmissionFailed"}
        patch = {"metadata": {"uid": uid}, "status": failure | {"message": str(obstacle), "endTime": timestamp()}}
        self._api.request("PATCH", f"{key.path_in(key.namespace)}/status", patch, _AS_RELAY)
        ACTIONS.labels(key.kind, "failed").inc()
        return True

    def _tell(self, key: Key, stand_in: Object, obstacle: ObstacleError) -> None:
        uid, message = stand_in["metadata"]["uid"], str(obstacle)[:1000]
        log("warning", "held up", **key._asdict(), reason=obstacle.reason)
        ACTIONS.labels(key.kind, "held-up").inc()
        event = {
            # The same news has the same name, so a relay that starts again does not repeat it.
            "metadata": {"name": f"{key.name[:200]}.{hashlib.sha256((uid + message).encode()).hexdigest()[:16]}"},
            "involvedObject": {"apiVersion": stand_in["apiVersion"], "uid": uid, **key._asdict()},
            "type": "Warning",
            "reason": obstacle.reason,
            "message": message,
            "source": {"component": stand_ins.RELAY},
            "firstTimestamp": timestamp(),
            "lastTimestamp": timestamp(),
        }
        # A job must be marked as failed even where no event can be written.
        with suppress(ClusterError):
            self._api.request("POST", f"/api/v1/namespaces/{key.namespace}/events", event)


class _Pair:
    """One pass over a pair: makes, edits or deletes the real object, and copies its status to the stand-in."""

    def __init__(self, api: Api, policies: Callable[[], PolicySet], key: Key) -> None:
        self._api, self._policies, self._key = api, policies, key
        self._kind, self._path = RAY_KINDS[key.kind], key.path_in(key.namespace)
        # As it was last read or written. It is empty if it is gone.
        self.stand_in = self._find(key.namespace) or {}

    def reconcile(self, seen: Iterable[Object]) -> None:
        is_there = stand_ins.is_stand_in(self.stand_in) and not _is_being_deleted(self.stand_in)
        last = None
        for real in seen:
            if not (is_there and self._is_own(real)):
                self._remove_orphan(real)
            elif real["metadata"]["namespace"] == stand_ins.target_of(self.stand_in):
                last = real
        if is_there and (current := self._find_or_create(last)):
            self._keep_in_step(current)

    def _find_or_create(self, last: Object | None) -> Object | None:
        """Return the real object, or None if it has ended. `last` is the version that the watch last brought."""
        placement, is_finished = stand_ins.progress_of(self.stand_in), self._kind.is_finished(self.stand_in)
        # The note can be lost while the webhook is down. The status cannot, and only a real object's is unfinished.
        has_run = bool(map_at(self.stand_in, "status")) and not is_finished
        if (placement or has_run or last) and (real := self._own_real()):
            return real
        if has_run or (placement and placement.is_made):
            # It has deleted itself, or was deleted. A client that watches should still see how it ended.
            if last:
                self._show_status(last, is_behind=False)
            self._delete(self.stand_in)
            return None
        return None if is_finished else self._create()

    def _keep_in_step(self, real: Object) -> None:
        self._note(real["metadata"]["namespace"], is_made=True)
        changed = edits.edited(real, self.stand_in)
        self._show_status(real, is_behind=changed is not None)
        # Only now may it go: the stand-in has the note and, if the real object has ended already, how it ended.
        if _is_held(real):
            real = self._release(real)
            changed = edits.edited(real, self.stand_in)
        lack = _lack_of(real, LiveStore(self._api))
        self._mark(stand_ins.LACKS, lack and lack[:1000])
        if changed and not _is_being_deleted(real):
            self._send_edit(changed, edits.edited(real, self.stand_in, scaling_only=True))
        if lack:
            raise ObstacleError("PodsBlocked", lack, may_pass=True)

    def _create(self) -> Object:
        policies, namespace = self._policies(), self._key.namespace
        try:
            outcome = decide(stand_ins.authored(self.stand_in), policies, namespace, may_move=True)
        except ClusterError as error:  # A policy needs a namespace's labels.
            if error.status == NOT_FOUND:
                raise _no_target(error.name) from None
            raise
        target = outcome.namespace
        # Each pod's copy of the ConfigMap catches up at its own time. Which copy is the newer cannot be told.
        is_as_admitted = not outcome.problems and target == stand_ins.target_of(self.stand_in)
        if not is_as_admitted and self._served_revision() not in ("", policies.revision):
            cause = "the relay and the webhook have different policies, as after an edit. It waits until they agree."
            raise ObstacleError("PoliciesDiffer", cause, may_pass=True)
        if outcome.problems or not outcome.moved_by:
            cause = outcome.refusal if outcome.problems else f"no policy sends it on from namespace {namespace}."
            raise ObstacleError("Refused", f"raypolicy does not allow it: {cause}")
        # Noted first, so that a relay that dies now looks there even if the policies have changed.
        self._note(target, is_made=False)
        try:
            real = self._write("POST", self._kind.resource.path(target), edits.to_create(self.stand_in, target))
        except ClusterError as error:
            raise self._obstacle_to_creation(target, error) from None
        ACTIONS.labels(self._key.kind, "created").inc()
        log("info", "sent on", **self._key._asdict(), target=target, by=outcome.moved_by)
        return real

    def _served_revision(self) -> str:
        """Ask the webhook for its policies' revision by a dry run. It is empty if no webhook is called."""
        reply = installation.send_probe(self._api, self._kind.resource.path(self._key.namespace), self.stand_in)
        if reply.error and not (400 <= reply.error.status < 500 or reply.revision):
            raise reply.error
        return reply.revision

    def _obstacle_to_creation(self, target: str, error: ClusterError) -> ObstacleError:
        if error.status == NOT_FOUND:
            return _no_target(target)
        if error.status == CONFLICT:
            key, other = self._key, self._find(target)
            is_ours = stand_ins.source_of(other or {}).startswith(f"{key.namespace}/{key.name}/")
            is_leaving = other is None or is_ours or _is_being_deleted(other)
            cause = f"namespace {target} already has a {key.kind} named {key.name}. Choose another name."
            return ObstacleError("NameTaken", cause, may_pass=is_leaving)
        may_pass = error.status not in _REFUSALS or "exceeded quota" in str(error)
        return ObstacleError("Refused", f"it could not be created in namespace {target}: {error}", may_pass=may_pass)

    def _send_edit(self, real: Object, scaled: Object | None) -> None:
        target = real["metadata"]["namespace"]
        try:
            self._write("PUT", self._key.path_in(target), real)
        except ClusterError as error:
            if error.status in (CONFLICT, NOT_FOUND):
                raise
            if scaled and scaled != real:
                self._send_edit(scaled, None)
            cause = f"an edit has not reached namespace {target}: {error}"
            raise ObstacleError("EditRefused", cause, may_pass=True) from None
        ACTIONS.labels(self._key.kind, "edited").inc()

    def _note(self, target: str, *, is_made: bool) -> None:
        placement = stand_ins.RelayProgress(self.stand_in["metadata"]["uid"], target, is_made)
        self._mark(stand_ins.PLACED, placement.encoded())

    def _mark(self, mark: str, text: str | None) -> None:
        """Write or remove one of the stand-in's annotations, unless the stand-in has changed since it was read."""
        if dig(self.stand_in, ("metadata", "annotations", mark)) != text:
            self.stand_in = self._patch_metadata(self.stand_in, annotations={mark: text})

    def _show_status(self, real: Object, *, is_behind: bool) -> None:
        status = dict(map_at(real, "status"))
        if "observedGeneration" in status:
            # The two objects count their generations apart.
            is_current = status["observedGeneration"] == real["metadata"]["generation"] and not is_behind
            earlier = dig(self.stand_in, ("status", "observedGeneration")) or 0
            status["observedGeneration"] = self.stand_in["metadata"]["generation"] if is_current else earlier
        if status != map_at(self.stand_in, "status"):
            self.stand_in = self._write("PUT", f"{self._path}/status", self.stand_in | {"status": status})

    def _own_real(self) -> Object | None:
        try:
            real = self._find(values.namespace(stand_ins.target_of(self.stand_in)))
        except ValueError:
            return None
        return real if real and self._is_own(real) else None

    def _is_own(self, real: Object) -> bool:
        return stand_ins.source_of(real) == stand_ins.reference_to(self.stand_in)

    def _remove_orphan(self, seen: Object) -> None:
        """Delete a real object whose stand-in is gone. A user's copy stays, as the relay is not its manager."""
        real = self._find(seen["metadata"]["namespace"])
        if real is None or stand_ins.source_of(real) != stand_ins.source_of(seen):
            return
        if _is_held(real):
            self._release(real)
        is_ours = any(entry.get("manager") == stand_ins.RELAY for entry in list_at(real, "metadata", "managedFields"))
        if is_ours and not _is_being_deleted(real):
            self._delete(real)

    def _release(self, real: Object) -> Object:
        """Take the relay's finalizer off. The patch replaces the whole list."""
        others = [name for name in real["metadata"]["finalizers"] if name != stand_ins.UNNOTED]
        return self._patch_metadata(real, finalizers=others)

    def _patch_metadata(self, document: Object, **fields: object) -> Object:
        """Patch an object, which is a conflict if the object has changed since it was read."""
        metadata = document["metadata"]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"], **fields}}
        return self._write("PATCH", self._key.path_in(metadata["namespace"]), patch)

    def _write(self, method: str, path: str, body: Object) -> Object:
        return self._api.request(method, path, body, _AS_RELAY).body

    def _delete(self, document: Object) -> None:
        key, namespace = self._key, document["metadata"]["namespace"]
        options = {"preconditions": {"uid": document["metadata"]["uid"]}, "propagationPolicy": "Background"}
        self._api.request("DELETE", key.path_in(namespace), options)
        ACTIONS.labels(key.kind, "deleted").inc()
        log("info", "deleted", kind=key.kind, namespace=namespace, name=key.name)

    def _find(self, namespace: str) -> Object | None:
        try:
            return self._api.get(self._key.path_in(namespace))
        except ClusterError as error:
            # Only an answer about this very object counts. A 404 for the whole kind says nothing of it.
            if error.status == NOT_FOUND and error.name == self._key.name:
                return None
            raise


def _no_target(namespace: str) -> ObstacleError:
    return ObstacleError("NoTarget", f"namespace {namespace} does not exist. Create it, or name another.")


def _is_being_deleted(document: Object) -> bool:
    return bool(text_at(document, "metadata", "deletionTimestamp"))


def _is_held(real: Object) -> bool:
    return stand_ins.UNNOTED in list_at(real, "metadata", "finalizers")


def _lack_of(real: Object, store: Store) -> str | None:
    """Word what keeps the operator from making a real object's pods, as far as the relay can see."""
    kind, status, namespace = RAY_KINDS[real["kind"]], map_at(real, "status"), real["metadata"]["namespace"]
    # The accounts matter until the pods exist, and a running workload's status changes often.
    if kind.is_finished(real) or text_at(status, "state") == "ready" or text_at(status, "jobStatus"):
        return None
    names = {account_in(map_at(pod_set.pod, "spec")) for pod_set in kind.every_pod_set(real)} - {"", "default"}
    accounts = [Reference("ServiceAccount", namespace, name) for name in sorted(names)]
    if missing := [one.name for one in accounts if not one.is_valid or store.missing([one])]:
        return f"namespace {namespace} has no service account {listed(missing)}. Create it there, or name another."
    progress = kind.progress(real)
    return (progress.refusal or None) if isinstance(progress, Progress) else None
