"""Connects gunicorn's event loop to the application.

A body is gathered here without blocking, so a stalled client holds no thread. POST /mutate is then answered on the
spot, as Flask's request context costs as much as the engine. The other routes go to Flask on a thread.
"""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from flask import Flask, Response

from webhook.handover import NoAnswerError
from webhook.kube.objects import Object
from webhook.policy.namespaces import UnseenNamespace
from webhook.server.lanes import SMALL_BYTES, Lanes
from webhook.server.reviews import TEXT, Reply, Reviewer, bad_request

# An UPDATE carries the object twice and JSON escaping can grow it sixfold: reviews of 18.8 MB have been stored.
MAX_BODY_BYTES = 20 * 2**20
_LINGER_SECONDS = 2
# While it is being read, a large body holds a place that others wait for.
_LARGE_BODY_SECONDS = 10

Receive = Callable[[], Awaitable[Object]]
Send = Callable[[Object], Awaitable[None]]


class _TooLargeError(Exception):
    """A request's body is above the limit."""


class Application:
    """The ASGI application that each worker runs."""

    def __init__(self, reviewer: Reviewer, flask_app: Flask) -> None:
        self._reviewer = reviewer
        self._flask_app = flask_app
        self._lanes = Lanes()
        # Apart from Flask's threads, so that a slow API server does not hold up the probes. They start on first use.
        self._fetchers = ThreadPoolExecutor(8)

    async def __call__(self, scope: Object, receive: Receive, send: Send) -> None:
        """Answer one HTTP request."""
        if scope["type"] != "http":
            return
        try:
            reply = await self._read_and_answer(scope, receive)
        except _TooLargeError:
            await _send(send, bad_request(413, f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB"))
            await _linger(receive)
        except TimeoutError:
            await _send(send, Reply(408, TEXT, b"the body did not arrive\n"))
        else:
            await _send(send, reply)

    async def _read_and_answer(self, scope: Object, receive: Receive) -> Reply:
        announced = next(
            (int(value) for name, value in scope["headers"] if name == b"content-length" and value.isdigit()), None
        )
        if (announced or 0) > MAX_BODY_BYTES:
            raise _TooLargeError
        body = bytearray()
        is_whole = await _read(receive, body, SMALL_BYTES)
        if is_whole and len(body) <= SMALL_BYTES:
            return await self._answer(scope, body)
        lane = self._lanes.for_size(len(body) if is_whole else announced)
        async with lane.places:
            if not is_whole:
                async with asyncio.timeout(_LARGE_BODY_SECONDS):
                    if not await _read(receive, body, MAX_BODY_BYTES) or len(body) > MAX_BODY_BYTES:
                        raise _TooLargeError
            async with lane.turn():
                return await self._answer(scope, body)

    async def _answer(self, scope: Object, body: bytearray) -> Reply:
        content = bytes(body)
        body.clear()
        if scope["path"] == "/mutate" and scope["method"] == "POST":
            return await self._mutate(content)
        return await asyncio.to_thread(self._ask_flask, scope, content)

    async def _mutate(self, body: bytes) -> Reply:
        unreadable: dict[str, str] = {}
        while True:
            try:
                return self._reviewer.mutate(body, unreadable)
            except UnseenNamespace as unseen:
                name = unseen.name
            try:
                await asyncio.get_running_loop().run_in_executor(
                    self._fetchers, self._reviewer.policies.cluster.fetch, name
                )
            except NoAnswerError as error:
                unreadable[name] = str(error)

    def _ask_flask(self, scope: Object, body: bytes) -> Reply:
        environ = {
            "REQUEST_METHOD": scope["method"],
            "PATH_INFO": scope["path"].encode(errors="replace").decode("latin-1"),
            "CONTENT_LENGTH": str(len(body)),
            "SERVER_NAME": "raypolicy",
            "SERVER_PORT": "443",
            "SERVER_PROTOCOL": "HTTP/1.1",
            "wsgi.url_scheme": "https",
            "wsgi.input": io.BytesIO(body),
            "wsgi.errors": sys.stderr,
        }
        for name, value in scope["headers"]:
            key = name.decode("latin-1").upper().replace("-", "_")
            if key not in ("CONTENT_LENGTH", "TRANSFER_ENCODING"):
                environ[key if key == "CONTENT_TYPE" else f"HTTP_{key}"] = value.decode("latin-1")
        response = Response.from_app(self._flask_app, environ, buffered=True)
        headers = tuple(header for header in response.headers if header[0] not in ("Content-Type", "Content-Length"))
        return Reply(response.status_code, response.content_type or TEXT, response.get_data(), headers)


async def _read(receive: Receive, body: bytearray, enough: int) -> bool:
    """Add to `body` until the body is longer than `enough`, and return whether the body is then whole."""
    while len(body) <= enough:
        if (message := await receive())["type"] != "http.request":
            raise TimeoutError  # The client left or stalled.
        body += message["body"]
        if not message["more_body"]:
            return True
    return False


async def _linger(receive: Receive) -> None:
    """Read on for a moment, as closing on a client that still sends would reset the connection before the answer."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass


async def _send(send: Send, reply: Reply) -> None:
    headers = [(b"content-type", reply.content_type.encode()), (b"content-length", b"%d" % len(reply.body))]
    headers += ((name.encode("latin-1"), value.encode("latin-1")) for name, value in reply.headers)
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    await send({"type": "http.response.body", "body": reply.body})
