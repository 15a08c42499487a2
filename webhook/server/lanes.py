"""Keeps large reviews from taking the memory or the time that small ones need."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SMALL_BYTES = 32 * 2**10
_MEDIUM_BYTES = 2**20
# The least work that is worth a pause.
_NOTICEABLE_SECONDS = 0.005


class Lane:
    """A number of places for bodies that are read at once. Other bodies wait unread, in the sender's buffers."""

    def __init__(self, places: int) -> None:
        self.places = asyncio.Semaphore(places)
        self._computing = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Compute one review, and then leave the worker free for as long, as a new connection needs several rounds."""
        await self._computing.acquire()
        started = time.process_time()
        try:
            yield
        finally:
            spent = time.process_time() - started
            asyncio.get_running_loop().call_later(spent if spent > _NOTICEABLE_SECONDS else 0, self._computing.release)


class Lanes:
    """One lane for medium reviews and a narrower lane for large ones."""

    def __init__(self) -> None:
        self._medium, self._large = Lane(16), Lane(2)

    def for_size(self, size: int | None) -> Lane:
        """Return the lane for a body. A body of unknown size counts as large."""
        return self._medium if size is not None and size <= _MEDIUM_BYTES else self._large
