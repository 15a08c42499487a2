"""Installed outside the checkout, as a user would."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.kuberay import pod
from tests.support.objects import GPU, review, sizes
from tests.support.server import Server
from tests.support.tools import ROOT

UV = Path(sys.executable).with_name("uv")


def call(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def from_wheel(folder):
    call(UV, "build", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def from_git(folder):
    """A repository of the working tree, so that what is not yet committed is tested too."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=test"]):
        call(*git, *arguments)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_mutate_and_serve_work(tmp_path, source):
    call(UV, "venv", "--python", sys.executable, tmp_path / "venv")
    lock = ["--constraint", ROOT / "requirements.lock"]
    call(UV, "pip", "install", "--python", tmp_path / "venv", *lock, source(tmp_path / "source"))
    command = tmp_path / "venv/bin/raypolicy"
    made = pod({"accelerator": "T4:2", "memory": "1Gi"})
    result = json.loads(call(command, "mutate", "-", "-o", "json", input=json.dumps(made), cwd=tmp_path))
    assert (sizes(result, GPU), sizes(result, "memory")) == (("2", "2"), ("1Gi", "1Gi"))
    server = Server(tmp_path, ["serve"], command=[command])
    try:
        assert "patch" in server.ready().review(review(made))
    finally:
        server.kill()
