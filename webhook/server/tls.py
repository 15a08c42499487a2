"""The served certificate, which follows its files."""

import math
import ssl
import time
from datetime import timedelta
from pathlib import Path

from webhook.server import pki
from webhook.server.logs import log

_SELF_MADE_LIFETIME = timedelta(days=365)


def make_own_pair(folder: Path, host: str) -> None:
    authority = pki.make_authority(_SELF_MADE_LIFETIME)
    leaf = pki.make_leaf(authority, dict.fromkeys([host, "localhost", "127.0.0.1", "::1"]), _SELF_MADE_LIFETIME)
    files = {pki.CERT_FILE: leaf.certificate_pem, pki.KEY_FILE: leaf.key_pem, pki.CA_FILE: authority.certificate_pem}
    pki.write_files(folder, files)


class ServedCertificate:
    """The certificate in a folder, which is loaded again when the files change. Unfit files raise OSError at first."""

    def __init__(self, folder: Path) -> None:
        self.certificate_file, self.key_file = folder / pki.CERT_FILE, folder / pki.KEY_FILE
        self.expiry = 0.0
        # When files that were put off for being too new become valid.
        self._valid_from = math.inf
        self._seen = self._read()
        self._load()

    def listening_context(self) -> ssl.SSLContext:
        """Return a context that hands each handshake to the current one, as gunicorn asks once."""

        def choose(connection: ssl.SSLObject, name: str | None, context: ssl.SSLContext) -> None:
            self.refresh()
            connection.context = self._context

        self._context.sni_callback = choose
        return self._context

    def refresh(self) -> None:
        """Load changed files. The last good pair stays while the files are missing or do not match."""
        try:
            if (content := self._read()) != self._seen or time.time() > self._valid_from:
                self._seen = content
                self._load()
        except ssl.SSLError as error:
            log("warning", "the certificate files do not match; the previous pair still serves", cause=error.reason)
        except OSError:
            return

    def _read(self) -> tuple[bytes, bytes]:
        return self.certificate_file.read_bytes(), self.key_file.read_bytes()

    def _load(self) -> None:
        self._valid_from = math.inf
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        # With no password given, OpenSSL would prompt for that of an encrypted key.
        context.load_cert_chain(self.certificate_file, self.key_file, password="")
        starts, ends = _validity(self._seen[0])
        if not starts <= (now := time.time()) < ends:
            fault = "has expired" if now >= ends else "is not valid yet"
            outcome = "the previous one still serves" if now < self.expiry else "the API server will not accept it"
            log("warning", f"the certificate {fault}; {outcome}", fix=f"Put a current one in {self.certificate_file}.")
            if now < self.expiry:
                self._valid_from = starts if now < starts else math.inf
                return
        self._context, self.expiry = context, ends


def _validity(pem: bytes) -> tuple[float, float]:
    if not (chain := pki.read_certificates(pem)):
        return 0.0, 0.0
    return chain[0].not_valid_before_utc.timestamp(), chain[0].not_valid_after_utc.timestamp()
