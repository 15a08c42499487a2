"""Closes the API server's connections once they are old, and when the replica drains.

The API server keeps a busy connection for ever. It would then never spread its calls over new replicas, and would go on
calling a replica that has left the Service and whose policy files no longer follow.
"""

import asyncio
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers import gasgi

OLDEST_SECONDS = 15
# A request and a close can cross, and the API server does not send a POST twice. So a connection that is in use ends
# with an answer that says so, and only one that has been quiet this long is closed unasked.
_QUIET_SECONDS = 1
_POLL_SECONDS = 0.2


class Connection(ASGIProtocol):  # type: ignore[misc]
    """One connection in gunicorn's worker, which announces `Connection: close` once its keep-alive is 0."""

    is_draining = False
    live: ClassVar[set["Connection"]] = set()

    def connection_made(self, transport: asyncio.Transport) -> None:
        """Note the connection and its age."""
        self._made_at = self._used_at = time.monotonic()
        self.live.add(self)
        super().connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        """Forget the connection."""
        self.live.discard(self)
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        """Note that the connection is in use."""
        self._used_at = time.monotonic()
        super().data_received(data)

    def _handle_http_request(self, *arguments: Any) -> Any:
        """Make a request the connection's last, if the connection is old or the replica drains.

        The request's arrival is too early for that: gunicorn may still be finishing the request before, whose answer
        promised to keep the connection, and would close the connection without serving the new one.
        """
        if self.is_draining or self._used_at - self._made_at > OLDEST_SECONDS:
            self._keepalive = 0
        return super()._handle_http_request(*arguments)

    def close_if_quiet(self) -> None:
        """Close the connection if no request has come for a while."""
        if self._awaiting_request and time.monotonic() - self._used_at > _QUIET_SECONDS:
            self._keepalive_timeout()


def install(drain_file: Path | None) -> None:
    """In a new worker, use `Connection`, and drain once a file exists."""
    gasgi.ASGIProtocol = Connection
    if drain_file:
        threading.Thread(target=_drain_at, args=(drain_file,), name="drainer", daemon=True).start()


def _drain_at(file: Path) -> None:
    while not file.exists():
        time.sleep(_POLL_SECONDS)
    Connection.is_draining = True
    time.sleep(_QUIET_SECONDS)  # Under load, the API server now uses up its spare connections one by one.
    with suppress(RuntimeError):  # The worker's loop has ended.
        while True:
            for connection in Connection.live.copy():
                connection.worker.loop.call_soon_threadsafe(connection.close_if_quiet)
            time.sleep(_POLL_SECONDS)
