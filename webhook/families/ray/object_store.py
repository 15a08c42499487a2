"""Ray's object store, which lives in /dev/shm and counts as the container's memory. Touches nothing itself."""

from webhook.families.ray import node_resources, start
from webhook.families.ray.start import STORE
from webhook.kube import quantity
from webhook.kube.fields import MEMORY_LIMIT, MEMORY_REQUEST
from webhook.kube.pods import amount_in, ceiling_in
from webhook.mutations.pod import Pod, ShmUser
from webhook.notes import Cause
from webhook.rank import Rank

# These are Ray's own figures: the share of /dev/shm that it uses, the share of memory that its store takes by
# default, the default that it keeps however small /dev/shm is, and the least that it accepts.
_PERCENT_OF_SHM = 95
_PERCENT_OF_MEMORY = 30
_UNCAPPED_BYTES = 10**10
_LEAST_BYTES = 75 * 2**20
_MEBIBYTE = 2**20 * quantity.UNIT


class Store(ShmUser):
    """The size and the place of a pod's object store. Sizes are in thousandths of a byte, like every other amount."""

    setting = "--object-store-memory"

    def __init__(self, pod: Pod) -> None:
        self._pod = pod
        given = start.on_node(pod)
        self._is_in_shm = "plasma-directory" not in given.flags
        advertised = given.advertised if given.may_name_store else {}
        named = {STORE: advertised[STORE]} if STORE in advertised else {}
        self._writer = node_resources.writers_of(pod, named)[STORE] if named else Rank.NOBODY
        # The size that its author named, if that is a number. Ray checks nothing about a store elsewhere.
        is_authors = self._is_in_shm and self._writer is Rank.AUTHOR
        self.own_size = (quantity.parse_or_none(named[STORE]) or 0) if is_authors else 0
        self._size = (quantity.parse_or_none(named[STORE]) or 0) if named and self._is_in_shm else 0
        # Others use /dev/shm too, such as NCCL and data loaders.
        mebibytes = -(-(self.own_size * 100 // _PERCENT_OF_SHM) // _MEBIBYTE) if self.own_size else 0
        self.shm_with_room = min(mebibytes * _MEBIBYTE, quantity.LARGEST)

    def fit(self, sized: tuple[int, Cause] | None, *, shm_follows_request: bool) -> tuple[int, Cause] | None:
        """Return the store that fits the new /dev/shm, and refuse a memory that the store would fill."""
        fitting = self.to_fit(*sized) if sized else None
        self.check_memory(shm_follows_request=shm_follows_request)
        return fitting

    def to_fit(self, shm: int, cause: Cause) -> tuple[int, Cause] | None:
        """Return the bytes to which the store must be held to stay in a /dev/shm of a size, if any."""
        if not self._is_in_shm or self._writer is Rank.AUTHOR:
            return None
        # With no limit, Ray takes its share of the whole machine.
        limit, shm_bytes = self._pod.amount(MEMORY_LIMIT), quantity.whole(shm)
        usual = quantity.whole(limit) * _PERCENT_OF_MEMORY // 100 if limit else _UNCAPPED_BYTES
        if min(usual, _UNCAPPED_BYTES) <= shm_bytes and self._writer is Rank.NOBODY:
            return None
        fitting = shm_bytes * _PERCENT_OF_SHM // 100
        if fitting < _LEAST_BYTES:
            self._pod.warn(
                f"{cause}: Ray's smallest object store needs 80Mi of /dev/shm, so it will be on disk.", cause
            )
            return None
        self._size = 0
        return (min(fitting, max(_LEAST_BYTES, usual)) if limit else fitting), cause

    def check_memory(self, *, shm_follows_request: bool) -> None:
        """Refuse a change of raypolicy's that leaves the container no more memory than the store takes."""
        pod = self._pod
        cause = pod.cause_of(MEMORY_LIMIT, MEMORY_REQUEST)
        if not (cause and self._size):
            return

        def room_in(resources: object) -> int | None:
            return ceiling_in(resources, "memory") if shm_follows_request else amount_in(resources, "limits", "memory")

        room, before = room_in(pod.authorship.chosen_resources(pod)), room_in(pod.authorship.baselines[-1])
        if room is not None and room <= self._size and (before is None or before > self._size):
            has, store = (quantity.readable("memory", amount) for amount in (room, self._size))
            pod.refuse(
                f"memory {has} (from {cause}) leaves no room for the object-store-memory of {store}, which is part of "
                "it. Ask for more memory, or make the store smaller.",
                cause,
            )
