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


def findings(team, **options):
    report = json.loads(ask(team, "doctor", "-o", "json", **options).stdout)
    return [" ".join(each.values()) for each in report["findings"]], report["catalog"]


def member(team, verbs, kinds="rayclusters,rayjobs,rayservices", name="member"):
    """A kubeconfig with rights in the team's namespace only."""
    team.plane.account(team.namespace, name)
    team.kubectl("create", "role", name, f"--verb={verbs}", f"--resource={kinds},pods,events,workloads.kueue.x-k8s.io")
    team.kubectl("create", "rolebinding", name, f"--role={name}", f"--serviceaccount={team.namespace}:{name}")
    kubeconfig = team.plane.account_kubeconfig(team.namespace, name)
    team.wait_for(lambda: ask(team, "status", kubeconfig=kubeconfig).returncode == 0, "the rights")
    return kubeconfig


def rows(team, *flags, **options):
    report = json.loads(ask(team, "status", "-o", "json", *flags, **options).stdout)
    return {f"{each['kind']}/{each['name']}": (each["policy"], each["state"]) for each in report["workloads"]}
