"""What the certificate Secret should hold next.

ca.crt is every authority that is still valid, ca.key the key of the newest. A new authority signs nothing until the
API server has had time to trust it, and the old one is trusted until it expires, so no order of events breaks TLS.
"""

from collections.abc import Sequence
from datetime import timedelta

from webhook import pki
from webhook.pki import CA_FILE, CERT_FILE, KEY_FILE

CA_KEY_FILE = "ca.key"
LEAF_LIFETIME = timedelta(days=90)
CA_LIFETIME = timedelta(days=5 * 365)
_RENEW_AT_SHARE_LEFT = 1 / 3

SecretData = dict[str, bytes]


def renewed(data: SecretData, hosts: Sequence[str], *, bundle_is_trusted: bool) -> SecretData:
    """Return the Secret's data with a new authority or leaf where one is missing, wrong or near its end."""
    stored = pki.read_certificates(data.get(CA_FILE, b""))
    authorities = [authority for authority in stored if pki.time_left(authority) > timedelta()]
    signer = pki.read_pair(pki.bundle(authorities), data.get(CA_KEY_FILE, b""))
    if signer is None or pki.time_left(signer.certificate) < CA_LIFETIME * _RENEW_AT_SHARE_LEFT:
        signer, bundle_is_trusted = pki.make_authority(CA_LIFETIME), False
        authorities.insert(0, signer.certificate)
        data = data | {CA_KEY_FILE: signer.key_pem}
    data = data | {CA_FILE: pki.bundle(authorities)}

    if leaf := pki.read_pair(data.get(CERT_FILE, b""), data.get(KEY_FILE, b"")):
        left = pki.time_left(leaf.certificate)
        is_right = left > timedelta() and set(hosts) <= set(pki.dns_names(leaf.certificate))
        if is_right and pki.is_issued_by(leaf.certificate, signer.certificate):
            if left > LEAF_LIFETIME * _RENEW_AT_SHARE_LEFT:
                return data
        elif (
            is_right
            and not bundle_is_trusted
            and any(pki.is_issued_by(leaf.certificate, authority) for authority in authorities)
        ):
            return data
    leaf = pki.make_leaf(signer, hosts, LEAF_LIFETIME)
    return data | {CERT_FILE: leaf.certificate_pem, KEY_FILE: leaf.key_pem}
