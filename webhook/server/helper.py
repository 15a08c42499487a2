"""Runs the certificate keeper in a process of its own, so that no request worker loads the Kubernetes client."""

import subprocess
import sys
import time
from pathlib import Path

from webhook import pki
from webhook.logs import log
from webhook.server.options import StartError


class KeeperProcess:
    def __init__(self, arguments: list[str], cert_dir: Path) -> None:
        self._command = [sys.executable, "-P", "-m", "webhook.cluster.keeper", *arguments, str(cert_dir)]
        self._cert_dir = cert_dir
        self._process = subprocess.Popen(self._command)

    def wait_for_files(self) -> None:
        while not (self._cert_dir / pki.CERT_FILE).exists():
            if self._process.poll() is not None:
                raise StartError("the certificate keeper could not start; the line above says why.")
            time.sleep(0.1)

    def keep_alive(self) -> None:
        if self._process.poll() is not None:
            log("warning", "the certificate keeper ended; starting it again")
            self._process = subprocess.Popen(self._command)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()
