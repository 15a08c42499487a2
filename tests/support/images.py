"""Builds container images with buildah and no registry. It needs root, buildah and debootstrap."""

import os
import shutil
import ssl
import subprocess

from tests.support.tools import ROOT

_DEBIAN = ROOT / ".tools/debian-with-wget"


def call(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout.strip()


class Buildah:
    """A store of images in one folder, which starts with localhost/base: Debian with Python."""

    def __init__(self, folder, driver="vfs"):
        self.environment = {"STORAGE_DRIVER": driver, "BUILDAH_ISOLATION": "chroot"}
        self.command = ["buildah", f"--root={folder}/storage", f"--runroot={folder}/run"]
        if not (_DEBIAN / ".complete").exists():
            shutil.rmtree(_DEBIAN, ignore_errors=True)
            _DEBIAN.parent.mkdir(exist_ok=True)
            # KubeRay's probes use wget.
            call("debootstrap", "--variant=minbase", "--include=python3-venv,wget", "bookworm", _DEBIAN)
            shutil.rmtree(_DEBIAN / "var/cache/apt/archives")
            (_DEBIAN / ".complete").touch()
        container = self("from", "scratch")
        self("add", container, _DEBIAN, "/")
        self("commit", "--rm", container, "base")

    def __call__(self, *arguments):
        return call(*self.command, *arguments, env=os.environ | self.environment)

    def build(self, name, context):
        trust = f"--volume={ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"
        self("build", "--pull=never", "--build-arg=BASE_IMAGE=localhost/base", trust, f"--tag={name}", context)

    def clear(self):
        self("rm", "--all")
        self("rmi", "--all", "--force")
