"""`make image-test`: builds the Dockerfile with buildah and gets a review answered by the image."""

from pathlib import Path

import pytest

from tests.support.images import Buildah
from tests.support.kuberay import pod
from tests.support.objects import review
from tests.support.server import Server
from tests.support.tools import ROOT, SHIPPED_PYTHON, tool


@pytest.fixture
def buildah(tmp_path):
    made = Buildah(tmp_path)
    yield made
    made.clear()


def test_the_image_answers_a_review_as_a_user_other_than_root(buildah, tmp_path):
    # No registry is at hand, so the base gets the Dockerfile's version of Python from conda-forge.
    base, python = buildah("from", "--pull=never", "localhost/base"), Path(tool("python"))
    buildah("add", base, python.parents[1], python.parents[1])
    buildah("run", base, "--", "ln", "-s", python, "/usr/local/bin/python3")
    buildah("config", "--env=SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt", base)
    buildah("commit", "--rm", base, "base")
    buildah.build("raypolicy", ROOT)
    container = buildah("from", "--pull=never", "raypolicy")
    assert buildah("run", container, "--", "id", "-u") == "65532"
    assert buildah("run", container, "--", "python3", "--version").startswith(f"Python {SHIPPED_PYTHON}.")
    template = "{{range .OCIv1.Config.Entrypoint}}{{.}} {{end}}{{range .OCIv1.Config.Cmd}}{{.}} {{end}}"
    arguments = buildah("inspect", "--type=image", "--format", template, "raypolicy").split()
    server = Server(tmp_path, arguments, command=[*buildah.command, "run", container, "--"], env=buildah.environment)
    try:
        assert "patch" in server.ready().review(review(pod({"accelerator": "T4"})))
    finally:
        server.terminate()
