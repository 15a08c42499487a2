"""Renews the certificates that the replicas share.

Each replica runs the same round: renew the shared Secret, put the authorities in the webhook configurations, and copy
the leaf to files. Every write is conditional on the version read, so one of two racing replicas simply reads again.
"""

import base64
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from webhook.cluster.api import Api, ClusterError
from webhook.kube.objects import Object, list_at, map_at
from webhook.server import pki
from webhook.server.logs import log

CA_KEY_FILE = "ca.key"
LEAF_LIFETIME = timedelta(days=90)
CA_LIFETIME = timedelta(days=5 * 365)
_RENEW_AT_SHARE_LEFT = 1 / 3

SecretData = dict[str, bytes]
# API servers see a new caBundle through a watch, within moments.
_TRUST_SECONDS = 10


def renewed(data: SecretData, hosts: Sequence[str], *, bundle_is_trusted: bool) -> SecretData:
    """Return the Secret's data with a new authority or leaf where one is missing, wrong or near its end.

    ca.crt is every authority that is still valid, and ca.key the key of the newest. A new authority signs nothing until
    the API server has had time to trust it, and the old one is trusted until it expires. So no order of events
    breaks TLS.
    """
    stored = pki.read_certificates(data.get(pki.CA_FILE, b""))
    authorities = [authority for authority in stored if pki.time_left(authority) > timedelta()]
    signer = pki.read_pair(pki.bundle(authorities), data.get(CA_KEY_FILE, b""))
    if signer is None or pki.time_left(signer.certificate) < CA_LIFETIME * _RENEW_AT_SHARE_LEFT:
        signer, bundle_is_trusted = pki.make_authority(CA_LIFETIME), False
        authorities.insert(0, signer.certificate)
        data = data | {CA_KEY_FILE: signer.key_pem}
    data = data | {pki.CA_FILE: pki.bundle(authorities)}

    leaf = pki.read_pair(data.get(pki.CERT_FILE, b""), data.get(pki.KEY_FILE, b""))
    if leaf and set(hosts) <= set(pki.dns_names(leaf.certificate)) and pki.time_left(leaf.certificate) > timedelta():
        if pki.is_issued_by(leaf.certificate, signer.certificate):
            if pki.time_left(leaf.certificate) > LEAF_LIFETIME * _RENEW_AT_SHARE_LEFT:
                return data
        elif not bundle_is_trusted and any(pki.is_issued_by(leaf.certificate, one) for one in authorities):
            return data
    leaf = pki.make_leaf(signer, hosts, LEAF_LIFETIME)
    return data | {pki.CERT_FILE: leaf.certificate_pem, pki.KEY_FILE: leaf.key_pem}


class CertificateKeeper:
    """Keeps the Secret, the webhook configurations and one replica's files in agreement."""

    def __init__(self, api: Api, *, namespace: str, secret: str, service: str, webhooks: str, folder: str) -> None:
        self._api, self._webhooks = api, webhooks
        self._secret_path = f"/api/v1/namespaces/{namespace}/secrets/{secret}"
        self._hosts = [f"{service}.{namespace}.svc", f"{service}.{namespace}.svc.cluster.local"]
        self._folder = Path(folder)
        self._served: SecretData = {}
        self._last_read: SecretData = {}
        self._published_at = 0.0

    def run_round(self) -> None:
        # Read before the Secret: if another replica renews in between, our write of an older bundle conflicts.
        configurations = self._api.webhook_configurations(self._webhooks)
        data = self._renew_secret()
        changed = [self._publish(path, found, data[pki.CA_FILE]) for path, found in configurations.items()]
        if any(changed) or data[pki.CA_FILE] != self._served.get(pki.CA_FILE):
            self._published_at = time.monotonic()
        # The certificate comes last, as the server starts once that is there.
        self._served = {name: data[name] for name in (pki.CA_FILE, pki.KEY_FILE, pki.CERT_FILE)}
        pki.write_files(self._folder, self._served)

    def _renew_secret(self) -> SecretData:
        if (secret := self._api.find(self._secret_path)) is None:
            _, namespace, _, name = self._secret_path.rsplit("/", 3)
            fix = f"Run `helm upgrade` again, or `kubectl create secret generic {name} -n {namespace}`"
            raise ClusterError(
                f"the Secret {name} does not exist, so certificates are not renewed. {fix}; it is filled in."
            )
        stored = {name: base64.b64decode(value) for name, value in map_at(secret, "data").items()}
        is_trusted = (
            stored.get(pki.CA_FILE) == self._served.get(pki.CA_FILE)
            and time.monotonic() - self._published_at > _TRUST_SECONDS
        )
        # A sync that replaces the Secret empties it. It then gets back what it had.
        data = renewed(stored or self._last_read, self._hosts, bundle_is_trusted=is_trusted)
        if data != stored:
            secret["data"] = {name: base64.b64encode(value).decode() for name, value in data.items()}
            self._api.request("PUT", self._secret_path, secret)
            log("info", "certificates renewed", changed=sorted(name for name in data if data[name] != stored.get(name)))
        self._last_read = data
        return data

    def _publish(self, path: str, configuration: Object, authorities: bytes) -> bool:
        bundle = base64.b64encode(authorities).decode()
        clients = [webhook["clientConfig"] for webhook in list_at(configuration, "webhooks")]
        if all(client.get("caBundle") == bundle for client in clients):
            return False
        for client in clients:
            client["caBundle"] = bundle
        self._api.put(path, configuration)
        log("info", "caBundle updated", kind=configuration["kind"])
        return True
