"""Runs the installed command against a team's namespace."""

import json
import subprocess

from tests.support.server import RAYPOLICY


def run(*arguments, stdin=None):
    result = subprocess.run([RAYPOLICY, *arguments], input=stdin, capture_output=True, text=True)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def ask(team, command, *flags, kubeconfig=None):
    return run(command, "--kubeconfig", kubeconfig or team.plane.kubeconfig, "-n", team.namespace, *flags)


def rows(team, *flags, **options):
    report = json.loads(ask(team, "status", "-o", "json", *flags, **options).stdout)
    return {f"{each['kind']}/{each['name']}": (each["policy"], each["state"]) for each in report["workloads"]}
