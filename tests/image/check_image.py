"""`make image-test`: builds the Dockerfile with buildah and gets a review answered by the image.

It needs root, buildah and debootstrap, and no registry: the base image is made here.
"""

import os
import shutil
import ssl
import subprocess

import pytest

from tests.support.kuberay import pod
from tests.support.objects import review
from tests.support.server import Server
from tests.support.tools import ROOT

BASE = ROOT / ".tools/debian"
ENVIRONMENT = {"STORAGE_DRIVER": "vfs", "BUILDAH_ISOLATION": "chroot"}


def call(*command):
    result = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, env=os.environ | ENVIRONMENT
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout.strip()


@pytest.fixture
def buildah(tmp_path):
    if not (BASE / ".complete").exists():
        shutil.rmtree(BASE, ignore_errors=True)
        BASE.parent.mkdir(exist_ok=True)
        call("debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", BASE)
        (BASE / ".complete").touch()
    command = ["buildah", f"--root={tmp_path}/storage", f"--runroot={tmp_path}/run"]
    container = call(*command, "from", "scratch")
    call(*command, "add", container, BASE, "/")
    call(*command, "commit", "--rm", container, "base")
    yield command
    call(*command, "rm", "--all")
    call(*command, "rmi", "--all", "--force")


def test_the_image_answers_a_review_as_a_user_other_than_root(buildah, tmp_path):
    trust = f"--volume={ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"
    call(*buildah, "build", "--pull=never", "--build-arg=BASE_IMAGE=localhost/base", trust, "--tag=raypolicy", ROOT)
    container = call(*buildah, "from", "--pull=never", "raypolicy")
    assert call(*buildah, "run", container, "--", "id", "-u") == "65532"
    template = "{{range .OCIv1.Config.Entrypoint}}{{.}} {{end}}{{range .OCIv1.Config.Cmd}}{{.}} {{end}}"
    arguments = call(*buildah, "inspect", "--type=image", "--format", template, "raypolicy").split()
    server = Server(tmp_path, arguments, command=[*buildah, "run", container, "--"], env=ENVIRONMENT)
    try:
        assert "patch" in server.ready().review(review(pod({"accelerator": "T4"})))
    finally:
        server.terminate()
