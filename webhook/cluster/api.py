"""The Kubernetes API as plain JSON, with each failure as one clear line."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
import urllib3
from kubernetes import client

from webhook.cluster.kubeconfig import connect
from webhook.kube.objects import Object, list_at, text_at

MUTATING_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
VALIDATING_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
FORBIDDEN, NOT_FOUND, CONFLICT, GONE, TOO_MANY_REQUESTS = 403, 404, 409, 410, 429
PAGE_SIZE = 500
LIVE_PODS = "status.phase!=Succeeded,status.phase!=Failed"
# The replicas' name in `managedFields`.
FIELD_MANAGER = "raypolicy"
_TIMEOUTS = (5, 35)  # To connect and to read. A dry run may wait up to 30 s for a webhook.
# A watch is short, as only its orderly end shows that a quiet connection is alive.
_WATCH_SECONDS = 10


class ClusterError(Exception):
    """A failed call, as one line. `status` is the HTTP status, or 0 if the API server gave no answer."""

    def __init__(self, message: str, status: int = 0, warnings: str = "", name: str = "") -> None:
        super().__init__(" ".join(message.split()))
        # `name` is that of the object which the API server's answer is about, if the answer is about one.
        self.status, self.warnings, self.name = status, warnings, name


class Response(NamedTuple):
    """The body of a successful answer, and the answer's Warning header."""

    body: Object
    warnings: str


def timestamp() -> str:
    """Spell the present as the API server does."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Api:
    """One cluster, as one user."""

    def __init__(self, kubeconfig: str | None, *, in_cluster: bool = False, context: str | None = None) -> None:
        """Connect by a kubeconfig. With no file, use the pod's account if `in_cluster`, or else kubectl's file."""
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        try:
            # `namespace` is the one that kubectl would use.
            self._client, self.namespace, self._headers = connect(kubeconfig, in_cluster=in_cluster, name=context)
        except Exception as error:  # The loader passes on whatever its YAML parser and credential plugins raise.
            cause = str(error).partition("\n")[0].rstrip(".")
            fix = "Check --context, or give" if context else "Give"
            raise ClusterError(f"no cluster to talk to ({cause}). {fix} a working file with --kubeconfig.") from None
        self.host = self._client.configuration.host

    def get(self, path: str) -> Object:
        return self.request("GET", path).body

    def find(self, path: str) -> Object | None:
        """Get an object, or None if there is none."""
        try:
            return self.get(path)
        except ClusterError as error:
            if error.status != NOT_FOUND:
                raise
            return None

    def put(self, path: str, document: Object) -> Object:
        """Replace an object, as the replicas' field manager. That is a CONFLICT if it has changed since it was read."""
        return self.request("PUT", path, document, {"fieldManager": FIELD_MANAGER}).body

    def webhook_configurations(self, name: str) -> dict[str, Object]:
        """Get an install's two configurations, by path. Either may be missing, as deleting it is the off switch."""
        paths = (f"{collection}/{name}" for collection in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS))
        return {path: found for path in paths if (found := self.find(path))}

    def versioned(self, path: str) -> str:
        """Put the preferred version of an API group in place of a `*`. A group that is not installed is NOT_FOUND."""
        group, star, rest = path.partition("/*/")
        return f"{group}/{text_at(self.get(group), 'preferredVersion', 'version')}/{rest}" if star else path

    def items(self, path: str, **query: str) -> Iterator[Object]:
        for page in self.pages(path, **query):
            yield from list_at(page, "items")

    def pages(self, path: str, **query: str) -> Iterator[Object]:
        """Read a collection a page at a time, so that a large collection never comes as one answer."""
        query.setdefault("limit", str(PAGE_SIZE))
        while True:
            yield (page := self.request("GET", path, query=query).body)
            if not (token := text_at(page, "metadata", "continue")):
                return
            query["continue"] = token

    def watch(self, path: str, **query: str) -> Iterator[Object]:
        """Yield a collection's events of the next few seconds."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        with self._reaching():
            response = self._send("GET", path, None, query, (_TIMEOUTS[0], _WATCH_SECONDS + 5))
            if response.status != 200:
                self._parsed(path, response)
            with response.response as stream:
                for line in stream:
                    event = orjson.loads(line)
                    if event["type"] == "ERROR":
                        raise ClusterError(text_at(event, "object", "message"), event["object"].get("code", 0))
                    yield event

    def request(
        self, method: str, path: str, body: Object | None = None, query: dict[str, str] | None = None
    ) -> Response:
        """Make one call, and raise ClusterError for any failure. A PATCH is a merge patch."""
        with self._reaching():
            return self._parsed(path, self._send(method, path, body, query, _TIMEOUTS))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, client.ApiException, OSError, orjson.JSONDecodeError) as error:
            cause = getattr(error, "reason", None) or error
            raise ClusterError(f"cannot reach the cluster at {self.host} ({cause}). Check the kubeconfig.") from None

    def _send(
        self, method: str, path: str, body: Object | None, query: Object | None, timeouts: tuple[int, int]
    ) -> Any:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Accept": "application/json", "Content-Type": content_type}
        method, url, plain_headers, content, _ = self._client.param_serialize(
            method, path, query_params=query, header_params=headers, body=body, auth_settings=["BearerToken"]
        )
        # One header may come several times, which a plain map cannot hold.
        every_header = urllib3.HTTPHeaderDict([*plain_headers.items(), *self._headers])
        return self._client.call_api(method, url, every_header, content, _request_timeout=timeouts)

    def _parsed(self, path: str, response: Any) -> Response:
        content = response.read()
        try:
            answer = orjson.loads(content)
        except orjson.JSONDecodeError:
            # This is the API server's own answer for a group that it does not have.
            if response.status == NOT_FOUND and content.startswith(b"404 page not found") and path.startswith("/apis/"):
                raise ClusterError(f"{self.host} has no {path}.", NOT_FOUND) from None
            if response.status == TOO_MANY_REQUESTS:
                raise ClusterError(f"{self.host} is too busy to answer. Try again later.", TOO_MANY_REQUESTS) from None
            raise ClusterError(f"{self.host} does not answer as Kubernetes does. Check the kubeconfig.") from None
        warnings = response.headers.get("Warning", "")
        if response.status == 401:
            raise ClusterError(f"{self.host} does not accept these credentials. Log in again.", 401)
        if response.status >= 300:
            message = text_at(answer, "message") or f"status {response.status}"
            raise ClusterError(message, response.status, warnings, text_at(answer, "details", "name"))
        return Response(answer, warnings)
