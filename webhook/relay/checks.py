"""What the relay asks the cluster about a pair: which policies the webhook serves, and what a real object lacks."""

from webhook import families
from webhook.cluster import probe
from webhook.cluster.api import NOT_FOUND, Api, ClusterError
from webhook.families import RAY
from webhook.kube.objects import Object, map_at, text_at
from webhook.kube.pods import account_in
from webhook.policy import values
from webhook.text import listed


def served_revision(api: Api, stand_in: Object) -> str | None:
    """Ask the webhook for its policies' revision by a dry run. Return None if no webhook is called, or raise."""
    reply = probe.send(api, RAY.path_of(stand_in["kind"], stand_in["metadata"]["namespace"]), stand_in)
    if reply.error and not (400 <= reply.error.status < 500 or reply.revision):
        raise reply.error
    return reply.revision or None


def lack_of(api: Api, real: Object) -> str | None:
    """Word what keeps the operator from making a real object's pods, as far as the relay can see."""
    status, namespace = map_at(real, "status"), real["metadata"]["namespace"]
    # The accounts matter until the pods exist, and a running workload's status changes often.
    if RAY.is_finished(real) or text_at(status, "state") == "ready" or text_at(status, "jobStatus"):
        return None
    accounts = {account_in(map_at(pod_set.pod, "spec")) for pod_set in families.every_pod_set(real)} - {"", "default"}
    if missing := [name for name in sorted(accounts) if _is_missing(api, namespace, name)]:
        return f"namespace {namespace} has no service account {listed(missing)}. Create it there, or name another."
    return (progress.refusal or None) if (progress := RAY.progress(real)) else None


def _is_missing(api: Api, namespace: str, account: str) -> bool:
    """Tell whether an account is known to be absent. An older chart gives the relay no right to look."""
    try:
        api.get(f"/api/v1/namespaces/{namespace}/serviceaccounts/{values.object_name(account)}")
    except ValueError:
        return True
    except ClusterError as error:
        return error.status == NOT_FOUND
    return False
