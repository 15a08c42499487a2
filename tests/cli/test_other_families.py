"""The offline commands know every family."""

import json

import pytest
import yaml
from click.testing import CliRunner

from tests.support import general
from tests.support.families import KINDS, dask_cluster, dask_group, one_of_each
from tests.support.objects import policy
from webhook.cli import main

JOB = dask_cluster() | {"kind": "DaskJob", "spec": {"job": {}, "cluster": {"spec": dask_cluster()["spec"]}}}
MANIFESTS = one_of_each() | {
    "DaskCluster": dask_cluster(replicas=3),
    "DaskWorkerGroup": dask_group("a"),
    "DaskJob": JOB,
}
POOLED = policy({"match": {"kinds": KINDS}, "worker": {"defaults": {"nodeSelector": {"pool": "a"}}}}, "pooled")


@pytest.fixture(params=MANIFESTS)
def manifest(request, write):
    write("new/policy.yaml", POOLED + policy(name="rays"))
    return write("manifest.yaml", "# Mine.\n" + yaml.safe_dump(MANIFESTS[request.param]))


def test_mutate(run, write, manifest):
    result = run("mutate", manifest, "--policies=new")
    assert (result.stdout.startswith("# Mine."), "pool: a" in result.stdout, result.stderr) == (True, True, "")
    assert run("mutate", write("again.yaml", result.stdout), "--policies=new").stdout == result.stdout


def test_explain(run, manifest):
    printed = " ".join(run("explain", manifest, "--policies=new").stdout.split())
    assert "nodeSelector.pool - a policy pooled (worker.defaults.nodeSelector.pool)" in printed
    assert "Not applied: rays" in printed
    assert "its match.kinds lacks" in printed


@pytest.mark.parametrize(("pool", "status"), [("a", 0), ("b", 1)])
def test_test(run, write, manifest, pool, status):
    case = {"manifest": f"../{manifest}", "expect": {"worker": {"nodeSelector.pool": pool}}}
    write("new/case.yaml", policy(case, "case", "RayPolicyTest"))
    assert f"{1 - status} passed" in run("test", "new", status=status).stdout


def test_diff(run, write, manifest):
    write("old/policy.yaml", policy())
    (workload,) = json.loads(run("diff", "old", "new", manifest, "-ojson").stdout)["workloads"]
    assert {(change["field"], change["new"]) for change in workload["changes"]} == {("nodeSelector.pool", "a")}


def test_diff_counts_a_dask_groups_replicas_and_a_mistake_is_placed_on_its_line(run, write):
    write("old/policy.yaml", policy())
    write("new/policy.yaml", policy("{match: {kinds: [Dask]}, worker: {defaults: {cpu: 2}}}"))
    write("cluster.yaml", yaml.safe_dump(MANIFESTS["DaskCluster"]))
    assert json.loads(run("diff", "old", "new", "cluster.yaml", "-ojson").stdout)["totals"]["cpu"]["new"] == "6"
    made = dask_cluster()
    made["spec"]["worker"]["metadata"] = {"annotations": {"raypolicy.dev/cpu": "many"}}
    text = yaml.safe_dump(made)
    line = text[: text.index("many")].count("\n") + 1
    assert (
        f"cluster.yaml:{line}: DaskCluster/demo: group demo-default:"
        in run("mutate", write("cluster.yaml", text), status=1).stderr
    )


def test_available_shows_a_policy_for_another_family_apart(run, write):
    write("new/policy.yaml", POOLED)
    assert "Policy pooled also applies to a Dask or PyTorchJob" in run("available", "--policies=new").stdout


def test_a_cron_job_whose_jobs_will_be_judged_is_not_passed_over_in_silence():
    def explained(job):
        template = {key: job[key] for key in ("metadata", "spec")}
        made = general.made("CronJob", {"schedule": "@daily", "jobTemplate": template})
        return CliRunner().invoke(main, ["explain", "-"], input=json.dumps(made)).output

    assert "each of its Jobs is judged as it is made" in explained(general.workload("Job", {"accelerator": "L4"}))
    assert "Nothing to explain" in explained(general.workload("Job"))


def test_the_totals_in_diff_count_every_job_of_a_runtime(run, write):
    runtime = general.runtime()
    fetcher = {"name": "fetcher", "resources": {"requests": {"cpu": "5"}}}
    job = {"name": "dataset", "template": {"spec": {"template": {"spec": {"containers": [fetcher]}}}}}
    runtime["spec"]["template"]["spec"]["replicatedJobs"].insert(0, job)
    write("job.yaml", yaml.safe_dump_all([runtime, general.train_job()]))
    for side, cpus in (("old", 3), ("new", 4)):
        write(f"{side}/policy.yaml", policy(f"{{match: {{kinds: [TrainJob]}}, all: {{overrides: {{cpu: {cpus}}}}}}}"))
    (workload,) = json.loads(run("diff", "old", "new", "job.yaml", "-ojson").stdout)["workloads"]
    assert workload["totals"]["cpu"] == {"old": "11", "new": "13"}
