"""Brings one stand-in and its real object into step. Every step reads the live objects, and may be repeated."""

import hashlib
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from webhook import stand_ins
from webhook.cluster import installation
from webhook.cluster.api import CONFLICT, NOT_FOUND, Api, ClusterError
from webhook.engine import decide
from webhook.engine.relaying import RAY_KINDS
from webhook.kinds.workload_kind import Progress
from webhook.kube.objects import Object, dig, list_at, map_at, text_at
from webhook.kube.pods import account_in
from webhook.policy import values
from webhook.policy.policy_set import PolicySet
from webhook.relay import edits, metrics
from webhook.server.logs import log
from webhook.stand_ins import RelayProgress
from webhook.text import listed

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
    """Makes, edits and deletes real objects, and copies their status to the stand-ins."""

    def __init__(self, api: Api, policies: Callable[[], PolicySet]) -> None:
        self._api = api
        self._policies = policies
        # For each stand-in that is held up: its uid, since when, and what its author was last told.
        self._held_up: dict[Key, tuple[str, float, str]] = {}

    def reconcile(self, key: Key, seen: Iterable[Object]) -> bool:
        """Bring a pair into step, and return whether all is done. `seen` are the real objects that name the key."""
        stand_in = self._find(key, key.namespace)
        if stand_in and (not stand_ins.is_stand_in(stand_in) or _is_being_deleted(stand_in)):
            stand_in = None
        mark = stand_in and stand_ins.reference_to(stand_in)
        last = None
        for real in seen:
            if stand_ins.source_of(real) != mark:
                self._remove_orphan(key, real)
            elif stand_in and real["metadata"]["namespace"] == stand_ins.target_of(stand_in):
                last = real
        if stand_in:
            try:
                self._serve(key, stand_in, last)
            except ObstacleError as obstacle:
                if not self._report(key, stand_in, obstacle):
                    return False
        self._held_up.pop(key, None)
        return True

    def _serve(self, key: Key, stand_in: Object, last: Object | None) -> None:
        placement = stand_ins.progress_of(stand_in)
        # The note can be lost while the webhook is down. The status cannot, and only a real object's is unfinished.
        has_run = bool(map_at(stand_in, "status")) and not RAY_KINDS[stand_in["kind"]].is_finished(stand_in)
        real = self._own_real(key, stand_in, stand_ins.target_of(stand_in)) if placement or has_run or last else None
        if real is None and (has_run or (placement and placement.is_made)):
            # It has deleted itself, or was deleted. A client that watches should still see how it ended.
            self._delete(key, self._show_status(key, stand_in, last, is_behind=False) if last else stand_in)
            return
        if real is None:
            if RAY_KINDS[stand_in["kind"]].is_finished(stand_in):
                return
            stand_in, real = self._create(key, stand_in)
        stand_in = self._note(key, stand_in, real["metadata"]["namespace"], is_made=True)
        changed = edits.edited(real, stand_in)
        stand_in = self._show_status(key, stand_in, real, is_behind=changed is not None)
        # Only now may it go: the stand-in has the note and, if the real object has ended already, how it ended.
        if _is_held(real):
            real = self._release(key, real)
            changed = edits.edited(real, stand_in)
        lack = _lack_of(self._api, real)
        self._mark(key, stand_in, stand_ins.LACKS, lack and lack[:1000])
        if changed and not _is_being_deleted(real):
            self._send_edit(key, changed, edits.edited(real, stand_in, scaling_only=True))
        if lack:
            raise ObstacleError("PodsBlocked", lack, may_pass=True)

    def _create(self, key: Key, stand_in: Object) -> tuple[Object, Object]:
        policies = self._policies()
        try:
            outcome = decide(stand_ins.authored(stand_in), policies, key.namespace, may_move=True)
        except ClusterError as error:  # A policy needs a namespace's labels.
            if error.status == NOT_FOUND:
                raise _no_target(error.name) from None
            raise
        # Each pod's copy of the ConfigMap catches up at its own time. Which copy is the newer cannot be told.
        is_as_admitted = not outcome.problems and outcome.namespace == stand_ins.target_of(stand_in)
        if not is_as_admitted and _served_revision(self._api, stand_in) not in (None, policies.revision):
            cause = "the relay and the webhook have different policies, as after an edit. It waits until they agree."
            raise ObstacleError("PoliciesDiffer", cause, may_pass=True)
        if outcome.problems or not outcome.moved_by:
            cause = outcome.refusal if outcome.problems else f"no policy sends it on from namespace {key.namespace}."
            raise ObstacleError("Refused", f"raypolicy does not allow it: {cause}")
        target = outcome.namespace
        # Noted first, so that a relay that dies now looks there even if the policies have changed.
        stand_in = self._note(key, stand_in, target, is_made=False)
        collection = key.path_in(target).rpartition("/")[0]
        try:
            real = self._api.request("POST", collection, edits.to_create(stand_in, target), _AS_RELAY).body
        except ClusterError as error:
            raise self._obstacle_to_creation(key, target, error) from None
        metrics.ACTIONS.labels(key.kind, "created").inc()
        log("info", "sent on", **key._asdict(), target=target, by=outcome.moved_by)
        return stand_in, real

    def _obstacle_to_creation(self, key: Key, target: str, error: ClusterError) -> ObstacleError:
        if error.status == NOT_FOUND:
            return _no_target(target)
        if error.status == CONFLICT:
            other = self._find(key, target)
            is_ours = stand_ins.source_of(other or {}).startswith(f"{key.namespace}/{key.name}/")
            is_leaving = other is None or is_ours or _is_being_deleted(other)
            cause = f"namespace {target} already has a {key.kind} named {key.name}. Choose another name."
            return ObstacleError("NameTaken", cause, may_pass=is_leaving)
        may_pass = error.status not in _REFUSALS or "exceeded quota" in str(error)
        return ObstacleError("Refused", f"it could not be created in namespace {target}: {error}", may_pass=may_pass)

    def _send_edit(self, key: Key, real: Object, scaled: Object | None) -> None:
        target = real["metadata"]["namespace"]
        try:
            self._api.request("PUT", key.path_in(target), real, _AS_RELAY)
        except ClusterError as error:
            if error.status in (CONFLICT, NOT_FOUND):
                raise
            if scaled and scaled != real:
                self._send_edit(key, scaled, None)
            raise ObstacleError(
                "EditRefused", f"an edit has not reached namespace {target}: {error}", may_pass=True
            ) from None
        metrics.ACTIONS.labels(key.kind, "edited").inc()

    def _report(self, key: Key, stand_in: Object, obstacle: ObstacleError) -> bool:
        """Tell the author of an obstacle, fail a job that has waited too long, and return whether the job failed."""
        uid, now = stand_in["metadata"]["uid"], time.monotonic()
        known, since, said = self._held_up.get(key, (uid, now, ""))
        since, said = (since, said) if known == uid else (now, "")
        if said != str(obstacle):
            self._tell(key, stand_in, obstacle)
        self._held_up[key] = uid, now if obstacle.may_pass else since, str(obstacle)
        if key.kind != "RayJob" or obstacle.may_pass or now - since < _PATIENCE_SECONDS:
            return False
        failure = {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED", "reason": "SubmissionFailed"}
        patch = {"metadata": {"uid": uid}, "status": failure | {"message": str(obstacle), "endTime": _now()}}
        self._api.request("PATCH", f"{key.path_in(key.namespace)}/status", patch, _AS_RELAY)
        metrics.ACTIONS.labels(key.kind, "failed").inc()
        return True

    def _tell(self, key: Key, stand_in: Object, obstacle: ObstacleError) -> None:
        uid, message = stand_in["metadata"]["uid"], str(obstacle)[:1000]
        log("warning", "held up", **key._asdict(), reason=obstacle.reason)
        metrics.ACTIONS.labels(key.kind, "held-up").inc()
        event = {
            # The same news has the same name, so a relay that starts again does not repeat it.
            "metadata": {"name": f"{key.name[:200]}.{hashlib.sha256((uid + message).encode()).hexdigest()[:16]}"},
            "involvedObject": {"apiVersion": stand_in["apiVersion"], "uid": uid, **key._asdict()},
            "type": "Warning",
            "reason": obstacle.reason,
            "message": message,
            "source": {"component": stand_ins.RELAY},
            "firstTimestamp": _now(),
            "lastTimestamp": _now(),
        }
        # A job must be marked as failed even where no event can be written.
        with suppress(ClusterError):
            self._api.request("POST", f"/api/v1/namespaces/{key.namespace}/events", event)

    def _note(self, key: Key, stand_in: Object, target: str, *, is_made: bool) -> Object:
        placement = RelayProgress(stand_in["metadata"]["uid"], target, is_made)
        return self._mark(key, stand_in, stand_ins.PLACED, placement.encoded())

    def _mark(self, key: Key, stand_in: Object, mark: str, text: str | None) -> Object:
        """Write or remove one of a stand-in's annotations, unless the stand-in has changed since it was read."""
        if dig(stand_in, ("metadata", "annotations", mark)) == text:
            return stand_in
        patch = {"metadata": {"resourceVersion": stand_in["metadata"]["resourceVersion"], "annotations": {mark: text}}}
        return self._api.request("PATCH", key.path_in(key.namespace), patch, _AS_RELAY).body

    def _show_status(self, key: Key, stand_in: Object, real: Object, *, is_behind: bool) -> Object:
        status = dict(map_at(real, "status"))
        if "observedGeneration" in status:
            # The two objects count their generations apart.
            is_current = status["observedGeneration"] == real["metadata"]["generation"] and not is_behind
            earlier = dig(stand_in, ("status", "observedGeneration")) or 0
            status["observedGeneration"] = stand_in["metadata"]["generation"] if is_current else earlier
        if status == map_at(stand_in, "status"):
            return stand_in
        return self._api.request(
            "PUT", f"{key.path_in(key.namespace)}/status", stand_in | {"status": status}, _AS_RELAY
        ).body

    def _own_real(self, key: Key, stand_in: Object, namespace: str) -> Object | None:
        try:
            real = self._find(key, values.namespace(namespace))
        except ValueError:
            return None
        return real if real and stand_ins.source_of(real) == stand_ins.reference_to(stand_in) else None

    def _remove_orphan(self, key: Key, seen: Object) -> None:
        """Delete a real object whose stand-in is gone. A user's copy stays, as the relay is not its manager."""
        real = self._find(key, seen["metadata"]["namespace"])
        is_ours = any(entry.get("manager") == stand_ins.RELAY for entry in list_at(real, "metadata", "managedFields"))
        if real is None or stand_ins.source_of(real) != stand_ins.source_of(seen):
            return
        if _is_held(real):
            self._release(key, real)
        if is_ours and not _is_being_deleted(real):
            self._delete(key, real)

    def _release(self, key: Key, real: Object) -> Object:
        """Take the relay's finalizer off. The patch replaces the whole list, so it fails if the object has changed."""
        metadata = real["metadata"]
        others = [name for name in metadata["finalizers"] if name != stand_ins.UNNOTED]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"], "finalizers": others}}
        return self._api.request("PATCH", key.path_in(metadata["namespace"]), patch, _AS_RELAY).body

    def _delete(self, key: Key, document: Object) -> None:
        namespace = document["metadata"]["namespace"]
        options = {"preconditions": {"uid": document["metadata"]["uid"]}, "propagationPolicy": "Background"}
        self._api.request("DELETE", key.path_in(namespace), options)
        metrics.ACTIONS.labels(key.kind, "deleted").inc()
        log("info", "deleted", kind=key.kind, namespace=namespace, name=key.name)

    def _find(self, key: Key, namespace: str) -> Object | None:
        try:
            return self._api.get(key.path_in(namespace))
        except ClusterError as error:
            # Only an answer about this very object counts. A 404 for the whole kind says nothing of it.
            if error.status == NOT_FOUND and error.name == key.name:
                return None
            raise


def _no_target(namespace: str) -> ObstacleError:
    return ObstacleError("NoTarget", f"namespace {namespace} does not exist. Create it, or name another.")


def _is_being_deleted(document: Object) -> bool:
    return bool(text_at(document, "metadata", "deletionTimestamp"))


def _is_held(real: Object) -> bool:
    return stand_ins.UNNOTED in list_at(real, "metadata", "finalizers")


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _served_revision(api: Api, stand_in: Object) -> str | None:
    """Ask the webhook for its policies' revision by a dry run. Return None if no webhook is called, or raise."""
    reply = installation.send_probe(
        api, RAY_KINDS[stand_in["kind"]].resource.path(stand_in["metadata"]["namespace"]), stand_in
    )
    if reply.error and not (400 <= reply.error.status < 500 or reply.revision):
        raise reply.error
    return reply.revision or None


def _lack_of(api: Api, real: Object) -> str | None:
    """Word what keeps the operator from making a real object's pods, as far as the relay can see."""
    status, namespace = map_at(real, "status"), real["metadata"]["namespace"]
    # The accounts matter until the pods exist, and a running workload's status changes often.
    if RAY_KINDS[real["kind"]].is_finished(real) or text_at(status, "state") == "ready" or text_at(status, "jobStatus"):
        return None
    accounts = {account_in(map_at(pod_set.pod, "spec")) for pod_set in RAY_KINDS[real["kind"]].every_pod_set(real)} - {
        "",
        "default",
    }
    if missing := [name for name in sorted(accounts) if _is_missing(api, namespace, name)]:
        return f"namespace {namespace} has no service account {listed(missing)}. Create it there, or name another."
    progress = RAY_KINDS[real["kind"]].progress(real)
    return (progress.refusal or None) if isinstance(progress, Progress) else None


def _is_missing(api: Api, namespace: str, account: str) -> bool:
    """Whether an account is known to be absent. Without the right to look, it is not."""
    try:
        api.get(f"/api/v1/namespaces/{namespace}/serviceaccounts/{values.object_name(account)}")
    except ValueError:
        return True
    except ClusterError as error:
        return error.status == NOT_FOUND
    return False
