"""`make demo`: installs the chart on an API server of its own, applies the README's job, and has two mistakes refused.

The API server, etcd, Helm, kubectl and raypolicy are real, and listen on loopback. No operator runs, so no pod is made.
"""

import json
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import yaml

from tests.support.control_plane import ControlPlane
from tests.support.kuberay import minimal_definitions
from tests.support.release import Release
from tests.support.server import RAYPOLICY
from tests.support.tools import ROOT

JOB, POLICY = "examples/first-job/job.yaml", "examples/first-job/policies/policy.yaml"


def step(title, command, output):
    click.secho(f"\n{title}", bold=True)
    click.secho(f"$ {command}", fg="cyan")
    click.echo(output.rstrip())


def show(plane):
    def kubectl(title, *arguments, check=True):
        result = plane.kubectl(*arguments, check=check)
        step(title, shlex.join(["kubectl", *arguments]).replace(f"{ROOT}/", ""), result.stdout + result.stderr)

    step("1. The platform team's policy", f"cat {POLICY}", (ROOT / POLICY).read_text().partition("\n")[2])
    step("2. An ML engineer's job, with one annotation", f"cat {JOB}", (ROOT / JOB).read_text())
    kubectl("3. Apply it", "apply", "-f", str(ROOT / JOB))
    stored = plane.kubectl("get", "rayjob/train", "-ojson").stdout
    (group,) = json.loads(stored)["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    del group["template"]["metadata"]
    step(
        "4. What is stored: its worker group, less the metadata",
        "kubectl get rayjob/train -o yaml",
        yaml.safe_dump(group),
    )
    explained = subprocess.run([RAYPOLICY, "explain", "-"], input=stored, capture_output=True, text=True, check=True)
    step("5. Why", "kubectl get rayjob/train -o yaml | raypolicy explain -", explained.stdout)
    for title, asked in (("6. A typo is refused", "A1000:2"), ("7. So is more than the policy allows", "A100:16")):
        kubectl(
            title, "annotate", "--overwrite", "rayjob/train", f"raypolicy.dev/worker.accelerator={asked}", check=False
        )


def main():
    click.echo("Starting an API server and installing the chart. The first time, this downloads their programs.")
    with TemporaryDirectory() as name, ExitStack() as cleanup:
        plane = ControlPlane(Path(name))
        cleanup.callback(plane.stop)
        plane.start()
        for definition in minimal_definitions():
            plane.create(definition)
        release = Release(plane, Path(name))
        cleanup.callback(release.outage)
        release.install({"replicas": 1, "workers": 1, "policies": {"policy.yaml": (ROOT / POLICY).read_text()}})
        show(plane)


if __name__ == "__main__":
    main()
