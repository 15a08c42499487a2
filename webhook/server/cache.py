"""Keeps the decisions on recent pods, as the pods of one group differ only in noise.

The key holds all that the engine reads of a review, so a kept decision is the one that the engine would make again.

The key's digest takes as long as parsing the review, and a pod that is like no other gains nothing by it. So the first
pod with its labels is set aside as it came, and gets its digest only when a second pod has the same labels.
"""

import re
from base64 import b64decode
from collections import OrderedDict
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

import orjson

from webhook import admission
from webhook.kinds import BUNDLED
from webhook.kube.objects import Object, labels_of, list_at, map_at, text_at
from webhook.policy.namespaces import Namespace, UnseenNamespace
from webhook.policy.policy_set import PolicySet
from webhook.server.decisions import Decision

MOST_ANSWERS = 256
LARGEST_ANSWER = 16 * 2**10
MOST_GROUPS = 32
_LARGEST_SET_ASIDE = 32 * 2**10
_LONGEST_NAMESPACE = 63
# The API server names the volume of a pod's token at random, and writes the volume and its mounts in just this form.
_TOKEN_PREFIX = b"kube-api-access-"
_TOKEN = re.compile(rb'\{"name":"(kube-api-access-[a-z0-9]{5})","projected":')
_TOKEN_MOUNT = b'","readOnly":true,"mountPath":"/var/run/secrets/kubernetes.io/serviceaccount"}'
_INDEX_LABELS = frozenset(label for family in BUNDLED.families.values() for label in family.labels.indexes)


class Key(NamedTuple):
    """A pod's namespace with its labels, and a digest of the pod and its creator."""

    namespace: Namespace
    # A hash of the pod's labels. It only says when a digest is worth its time, so a collision does no harm.
    group: int
    # Empty for the first pod of a group.
    digest: bytes = b""


class AnswerCache:
    """One worker's decisions under one set of policies. The decision that was used longest ago goes first."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Key, bytes] = OrderedDict()
        # The groups that were seen last, each with the review and the decision of its first pod until a second comes.
        self._groups: OrderedDict[Key, tuple[bytes, bytes] | None] = OrderedDict()
        self._policies: PolicySet | None = None
        self._unread_labels = _INDEX_LABELS

    def __len__(self) -> int:
        return len(self._kept) + sum(map(bool, self._groups.values()))

    def key_for(self, request: Object, policies: PolicySet) -> Key | None:
        """Return the key for the creation of a pod, or None for any other review. New policies empty the cache."""
        if policies is not self._policies:
            self._kept.clear()
            self._groups.clear()
            selected = {needed.key for policy in policies.policies for needed in policy.selector}
            self._policies, self._unread_labels = policies, _INDEX_LABELS - selected
        pod, name = request.get("object"), text_at(request, "namespace")
        is_new_pod = (
            request["operation"] == "CREATE" and not request.get("subResource") and text_at(pod, "kind") == "Pod"
        )
        if not (is_new_pod and 0 < len(name) <= _LONGEST_NAMESPACE):
            return None
        try:
            group = Key(policies.namespace(name), hash(orjson.dumps(self._labels_of(request["object"]))))
            if group not in self._groups:
                return group
            self._groups.move_to_end(group)
            self._store_first_of(group)
            return group._replace(digest=self._digest(request))
        except (orjson.JSONEncodeError, UnseenNamespace):  # The engine refuses such depth, and may need no labels.
            return None

    def get(self, key: Key) -> Decision | None:
        if (kept := self._kept.get(key)) is None:
            return None
        self._kept.move_to_end(key)
        return Decision(*orjson.loads(kept))

    def keep(self, key: Key, body: bytes, decision: Decision, policies: PolicySet) -> None:
        """Keep the decision on a review, unless it is large or has raced a change of the namespace's labels."""
        kept = bytes(memoryview(orjson.dumps(tuple(decision), default=str)))  # orjson's own hold on to a larger buffer.
        if len(kept) > LARGEST_ANSWER or policies.namespace(key.namespace.name) != key.namespace:
            return
        if key.digest:
            self._store(key, kept)
            return
        self._groups[key] = body, kept
        if len(body) > _LARGEST_SET_ASIDE:
            self._store_first_of(key)
        if len(self._groups) > MOST_GROUPS:
            self._groups.popitem(last=False)

    def _store_first_of(self, group: Key) -> None:
        if first := self._groups[group]:
            self._groups[group] = None
            body, kept = first
            with suppress(orjson.JSONEncodeError):  # It is nested too deep for a digest.
                self._store(group._replace(digest=self._digest(admission.parse(body))), kept)

    def _store(self, key: Key, kept: bytes) -> None:
        """Store a decision, unless it names the token's volume, which has another name in the next pod."""
        patch = Decision(*orjson.loads(kept)).response.get("patch", "")
        if _TOKEN_PREFIX not in kept + b64decode(patch):
            self._kept[key] = kept
            if len(self._kept) > MOST_ANSWERS:
                self._kept.popitem(last=False)

    def _digest(self, request: Object) -> bytes:
        """Digest a pod and its creator, without the times in managedFields and the pod's number in its group."""
        pod = request["object"]
        metadata = map_at(pod, "metadata").copy()
        if managers := list_at(metadata, "managedFields"):
            metadata["managedFields"] = [one | {"time": ""} if type(one) is dict else one for one in managers]
        if labels := self._labels_of(pod):
            metadata["labels"] = labels
        text = orjson.dumps(
            [text_at(request, "userInfo", "username"), pod | {"metadata": metadata} if metadata else pod]
        )
        return sha256(_without_token_name(text)).digest()

    def _labels_of(self, pod: Object) -> Object:
        """Blank the labels that number a group's pods, unless a policy selects by those."""
        labels = labels_of(pod)
        if self._unread_labels.isdisjoint(labels):
            return labels
        return labels | dict.fromkeys(self._unread_labels.intersection(labels), "")


def _without_token_name(text: bytes) -> bytes:
    """Blank the name of the token's volume in a pod's JSON, unless anything but its usual mounts has that name too."""
    if not (found := _TOKEN.search(text)):
        return text
    blanked = text.replace(found[0], b"\0", 1).replace(found[1] + _TOKEN_MOUNT, b"\1")
    return text if _TOKEN_PREFIX in blanked else blanked
