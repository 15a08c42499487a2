"""Tries the webhook by a dry run, and reads which policies the replica that answered serves."""

import re
from typing import NamedTuple

from webhook import admission
from webhook.cluster.api import Api, ClusterError
from webhook.kube.objects import Object


class Reply(NamedTuple):
    """The API server's warnings on a dry run, and its refusal, if any."""

    warnings: str
    error: ClusterError | None = None

    @property
    def revision(self) -> str:
        """The revision of the policies that the webhook serves, or empty if the webhook did not answer."""
        found = re.search(rf"{admission.SERVING} (\w+)", self.warnings)
        return found[1] if found else ""


def send(api: Api, path: str, like: Object, labels: Object | None = None) -> Reply:
    """Create an object of the kind and spec of `like`, as a dry run.

    The probe's annotation is no setting, so a webhook that answers must name it, whatever its policies.
    """
    metadata = {"generateName": "raypolicy-probe-", "labels": labels or {}, "annotations": {admission.PROBE: "true"}}
    probe = {key: like[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}
    try:
        return Reply(api.request("POST", path, probe, {"dryRun": "All"}).warnings)
    except ClusterError as error:
        return Reply(error.warnings, error)
