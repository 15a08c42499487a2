"""Sends an object to a running server, as the API server would."""

import base64
from pathlib import Path
from typing import NamedTuple

import jsonpatch
import orjson
import urllib3

from webhook.admission import API_VERSION
from webhook.files.source import InputError
from webhook.kube.objects import Object, list_at, map_at, text_at

_TIMEOUT_SECONDS = 10


class Reply(NamedTuple):
    """An object as the server has patched it, and what the server said."""

    result: Object
    refusals: list[str]
    warnings: list[str]


def review(url: str, authority: Path | None, content: Object, namespace: str) -> Reply:
    """Ask a server about the creation of an object. `authority` is a file with the certificates to trust."""
    request = {"uid": "explain", "operation": "CREATE", "dryRun": True, "namespace": namespace, "object": content}
    body = {"apiVersion": API_VERSION, "kind": "AdmissionReview", "request": request}
    try:
        with urllib3.PoolManager(
            ca_certs=authority and str(authority), retries=False, timeout=_TIMEOUT_SECONDS
        ) as pool:
            reply = pool.request("POST", url.removesuffix("/").removesuffix("/mutate") + "/mutate", json=body)
    except urllib3.exceptions.HTTPError as error:
        fix = "Check that the server runs at this https:// address, and that --cacert has its authority."
        raise InputError.at(url, None, f"no answer: {error}. {fix}") from None
    try:
        response = map_at(orjson.loads(reply.data), "response")
    except orjson.JSONDecodeError:
        response = {}
    if "allowed" not in response:
        raise InputError.at(
            url, None, f"it answered {reply.status} with no AdmissionReview. Check that it is raypolicy."
        )
    patch = orjson.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    refusals = [] if response["allowed"] else [text_at(response, "status", "message")]
    warnings = [warning.removeprefix("raypolicy: ") for warning in list_at(response, "warnings")]
    return Reply(jsonpatch.apply_patch(content, patch), refusals, warnings)
