"""explain, diff, test and accelerators."""

import json
import re
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.kuberay import pod
from tests.support.objects import admit, catalog, cluster, group, load, policy, team_policy, template
from tests.support.tools import ROOT

EXAMPLES = sorted(each for each in (ROOT / "policies/examples").iterdir() if each.is_dir())
SIZING = policy("worker: {defaults: {memory: 8Gi}}", "sizing")


def test_explain_gives_each_cause_and_why_other_policies_did_not_match(run, write):
    others = [
        policy("match: {namespaces: [prod]}", "prod"),
        policy("apply: byName", "preset"),
        policy("match: {podSelector: {matchLabels: {team: a}}}", "team"),
        policy("{mode: audit, all: {overrides: {cpu: 2}}}", "trial"),
    ]
    write("p.yaml", SIZING + "".join(others))
    report = run("explain", "-", "--policies", "p.yaml", stdin=json.dumps(cluster({"worker.cpu": "4"}))).stdout
    assert re.search(r"requests.cpu +- +4 +annotation raypolicy.dev/worker.cpu\n", report)
    assert re.search(r"requests.memory +- +8Gi +policy sizing \(worker.defaults.memory\) at p.yaml:9\n", report)
    for reason in ("is not among its namespaces (prod)", "does not name it", "team In [a]", "audit: head: would set"):
        assert reason in report
    assert "\x1b" not in report


def test_explain_reads_a_live_objects_record_whatever_the_policies_are_now(run):
    live = admit(pod(), load(SIZING))
    live["metadata"]["uid"] = "live"
    live["spec"]["containers"][0]["resources"]["requests"]["memory"] = "9Gi"
    (report,) = json.loads(run("explain", "-", "-o", "json", stdin=yaml.safe_dump(live)).stdout)
    change = next(each for each in report["pods"][0]["changes"] if each["field"] == "requests.memory")
    assert (change["after"], change["cause"], change["holds"]) == (
        "8Gi",
        "policy sizing (worker.defaults.memory)",
        False,
    )


def test_explain_exits_1_on_a_refusal(run):
    assert "Did you mean A100?" in run("explain", "-", stdin=json.dumps(pod({"accelerator": "A1000"})), status=1).stdout


def reasons_in(run, document):
    """For each pod set, why each policy of p.yaml was not applied."""
    [report] = json.loads(run("explain", "-", "--policies=p.yaml", "-o", "json", stdin=json.dumps(document)).stdout)
    return {each["pod"]: {other["policy"]: other["reason"] for other in each["unmatched"]} for each in report["pods"]}


def test_explain_names_the_pod_selector_when_only_the_resource_has_the_label(run, write):
    write("p.yaml", policy("{match: {podSelector: {matchLabels: {team: a}}}, workload: {defaults: {queue: q}}}"))
    made = cluster()
    made["metadata"]["labels"] = {"team": "a"}
    assert reasons_in(run, made)["workload"] == {"test": "its podSelector needs the label team In [a]"}


def test_explain_names_the_pod_selector_when_a_policy_gave_the_label(run, write):
    labelling = policy("all: {defaults: {labels: {team: a}}}", "labelling")
    write("p.yaml", labelling + policy("match: {podSelector: {matchLabels: {team: a}}}"))
    rendered = json.loads(run("mutate", "-", "--policies=p.yaml", "-o", "json", stdin=json.dumps(cluster())).stdout)
    assert reasons_in(run, rendered)["head"] == {"test": "its podSelector needs the label team In [a]"}


def test_explain_names_the_pod_selector_of_the_policy_that_allows_team_policies(run, write):
    allowing = policy("{allowTeamPolicies: true, match: {podSelector: {matchLabels: {team: a}}}}", "platform")
    write("p.yaml", allowing + team_policy("all: {defaults: {cpu: 2}}", "default"))
    reason = reasons_in(run, cluster())["head"]["default/own"]
    assert reason == "policy platform would allow team policies, but its podSelector needs the label team In [a]"


def test_diff_shows_changes_refusals_and_totals(run, write):
    write("old/p.yaml", policy("worker: {defaults: {cpu: 2, memory: 8Gi}}"))
    write("new/p.yaml", policy("worker: {defaults: {cpu: 4, memory: 8Gi, accelerator: T4}, allow: {max: {cpu: 8}}}"))
    write("a.json", json.dumps(cluster(None, group(replicas=3, numOfHosts=2))))
    report = json.loads(run("diff", "old", "new", "a.json", "-o", "json").stdout)
    assert {"pod": "group workers", "field": "requests.cpu", "old": "2", "new": "4"} in report["workloads"][0][
        "changes"
    ]
    totals = {name: (each["old"], each["new"]) for name, each in report["totals"].items()}
    assert totals == {"cpu": ("13", "25"), "memory": ("48Gi", "48Gi"), "gpus": ("0", "6")}
    write("b.json", json.dumps(cluster({"worker.cpu": "16"}, name="big")))
    text = run("diff", "old", "new", "a.json", "b.json", status=1).stdout
    assert "RayCluster/big in namespace default (b.json): becomes refused" in text
    assert "becomes accepted" in run("diff", "new", "old", "b.json").stdout
    assert "1 stays refused" in run("diff", "new", "new", "b.json").stdout


def test_diff_counts_no_saving_for_what_becomes_refused(run, write):
    write("old.yaml", SIZING)
    write("new.yaml", policy("worker: {allow: {max: {cpu: 1}}}"))
    made = json.dumps(cluster({"worker.cpu": "16"}))
    report = json.loads(run("diff", "old.yaml", "new.yaml", "-", "-o", "json", stdin=made, status=1).stdout)
    assert report["totals"]["cpu"] == {"old": "17", "new": "17"}


def test_explain_of_a_live_job_gives_the_gpus_that_its_cluster_has_and_names_no_bundled_policy(run):
    live = admit(cluster({"accelerator": "A100:2"}, kind="RayJob"), load(SIZING))
    live["metadata"]["uid"] = "live"
    live["status"] = {"rayClusterName": "demo-x", "rayClusterStatus": {"desiredGPU": "1"}}
    report = run("explain", "-", stdin=json.dumps(live)).stdout
    assert "the running cluster has 1 GPUs, and these give 2" in report
    assert re.findall(r"\bpolic\w+ \w+", report) == ["policy sizing"]


def test_repeated_policies_are_used_together(run, write):
    write("a/p.yaml", SIZING)
    write("b/p.yaml", policy("worker: {defaults: {cpu: 3}}", "cpus"))
    write("empty/notes.txt", "")
    both = ("--policies", "a", "--policies", "b")
    patched = json.loads(run("mutate", "-", *both, "-o", "json", stdin=json.dumps(pod())).stdout)
    assert patched["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "3", "memory": "8Gi"}
    assert "policies: 2" in run("validate", "a", "--policies", "b").stdout
    assert "empty: holds no policy" in run("validate", *both, "--policies", "empty", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("status", "training"), "Write KIND/NAME"),
        (("status", "-A", "-n", "a"), "not both"),
        (("serve", "--trusted-operator=operator", "--workloads=check"), "cannot be combined"),
    ],
)
def test_wrong_usage_says_what_to_write(run, arguments, message):
    assert message in run(*arguments, status=2).stderr


def test_diff_looks_through_an_earlier_patch(run, write):
    write("old.yaml", SIZING)
    write("new.yaml", SIZING.replace("8Gi", "4Gi"))
    report = run("diff", "old.yaml", "new.yaml", "-", stdin=json.dumps(admit(pod(), load(SIZING)))).stdout
    assert re.search(r"requests.memory +8Gi +4Gi", report)


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda each: each.name)
def test_each_example_policy_is_clean_and_passes_its_cases(run, folder):
    run("validate", folder, "--strict")
    assert re.search(r"[1-9] passed, 0 failed", run("test", folder).stdout)


def case(expect, **more):
    return policy({"manifest": cluster(), "expect": yaml.safe_load(expect), **more}, "case", "RayPolicyTest")


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        (case("worker: {requests.memory: 4Gi}"), "group workers: requests.memory: expected 4Gi, got 8Gi"),
        (case("worker: {requests.memory: null}"), "expected absent, got 8Gi"),
        (case("head: {models: [T4]}"), 'head: models: expected ["T4"], got []'),
        (case("groups: {gpu: {shm: 1Gi}}"), "group gpu: the manifest has none"),
        (case("refused: too big"), "expected a refusal, but it was accepted"),
        (case("unchanged: true"), "expected no change"),
        (case("refused: too big", annotations={"raypolicy.dev/cpu": "x"}), "expected one that says 'too big'"),
        (case("namespace: a", annotations={"raypolicy.dev/cpu": "x"}), "but it was refused"),
    ],
    ids=range(8),
)
def test_a_failing_case_shows_the_difference_in_junit_too(run, write, tmp_path, text, failure):
    write("p/policy.yaml", SIZING)
    write("p/tests/cases.yaml", case("worker: {requests.memory: 8192Mi}") + text)
    assert failure in run("test", "p", "--junit", "report.xml", status=1).stdout
    suite = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert failure in suite.find("testcase/failure").text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (case("{}"), "expects nothing"),
        (case("head: {limit.cpu: null}"), "Did you mean limits.cpu?"),
        (SIZING, "no test case"),
    ],
    ids=range(3),
)
def test_a_case_that_could_not_fail_is_an_error(run, write, text, message):
    assert message in run("test", write("cases.yaml", text), status=2).stderr


def test_accelerators_lists_what_this_cluster_can_give(run, write):
    write("p.yaml", policy() + catalog("{platform: gke, available: [H100, L4]}"))
    report = json.loads(run("accelerators", "--policies", "p.yaml", "-o", "json").stdout)
    assert [model["name"] for model in report["models"]] == ["H100", "L4"]
    assert re.search(r"L4 +24GB +23034Mi +nvidia.com/gpu", run("accelerators", "--policies", "p.yaml").stdout)
    assert "no known label" in run("accelerators", "--all").stdout


def test_version_and_help_with_examples(run):
    assert re.fullmatch(r"raypolicy, version \d+\.\d+\.\d+\n", run("--version").stdout)
    for command in re.findall(r"^  (\w+)  ", run("--help").stdout.partition("Commands:")[2], re.MULTILINE):
        assert f"    raypolicy {command}" in run(command, "--help").stdout


def test_doctor_with_no_cluster_says_one_line(run, write):
    for kubeconfig in ("missing", write("empty", ""), write("broken", "a: [\n")):
        (line,) = run("doctor", "--kubeconfig", kubeconfig, status=1).stderr.splitlines()
        assert "no cluster to talk to" in line


def test_explain_diff_and_audit_know_every_setting(run, write):
    folder = ROOT / "policies/examples/gpu-team"
    made = json.dumps(cluster({"accelerator": "A100:8"}, kind="RayJob"))
    write("none.yaml", policy())
    write("audit.yaml", (folder / "policy.yaml").read_text().replace("spec:\n", "spec:\n  mode: audit\n") + policy())
    commands = [
        ("explain", "-", "--policies", folder),
        ("diff", "none.yaml", folder, "-"),
        ("explain", "-", "--policies", "audit.yaml"),
    ]
    fields = ("env.HF_TOKEN", "volumeMounts./hf", "labels.cost-center", "safe-to-evict", "runtimeClassName")
    fields += ("imagePullSecrets", "limits.vpc.amazonaws.com/efa", "requests.cpu", "submitter", "nodeSelector.pool")
    for command in commands:
        report = run(*command, "-n", "vision-a", stdin=made).stdout
        assert [field for field in fields if field not in report] == [], command


def test_a_namespaces_labels_come_from_the_input_or_a_flag_and_their_absence_is_said(run, write):
    write("policy.yaml", policy("{all: {overrides: {serviceAccount: 'ray-${namespace.labels.team}'}}}"))
    made = write("cluster.json", json.dumps(cluster()))
    namespace = write(
        "namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: a}}}"
    )
    mutate = ("mutate", "--policies", "policy.yaml", made)
    assert "ray-a" in run(*mutate, namespace).stdout
    assert "ray-b" in run(*mutate, "--namespace-labels", "tier=x,team=b").stdout
    assert "Give --namespace-labels" in run(*mutate, status=1).stderr
    assert "Write KEY=VALUE" in run(*mutate, "--namespace-labels", "team", status=2).stderr


@pytest.mark.parametrize("output", ["text", "json"])
def test_no_command_passes_a_terminal_escape_on(run, write, output):
    evil = "\x1b]0;title\x07\x9b2J\u202e"
    changes = [{"field": "requests.cpu", "old": None, "new": "1", "by": f"{evil}\nwarning: forged"}]
    record = json.dumps({"v": 1, "asked": {}, "changes": changes})
    made = cluster({evil: evil}, group(evil), head=template({"applied": record}, requests={"cpu": "1"}), name=evil)
    write("new.json", json.dumps(made))
    write("live.json", json.dumps(made | {"metadata": {"name": evil, "uid": "1"}}))
    folders = write("a.yaml", policy("{match: {namespaces: [none]}}")), write("b.yaml", policy())
    results = [
        run("explain", "live.json", "-o", output),
        run("explain", "new.json", "-o", output, status=1),
        run("diff", *folders, "new.json", "-o", output),
        run("mutate", "new.json", status=1),
        run("mutate", "live.json", "-o", "json"),
        run("doctor", "--kubeconfig", "missing", "-n", evil, status=2),
    ]
    for result in results:
        assert result.output and not set(result.output) & set("\x1b\x07\x9b\u202e")
        assert not any(line.strip().startswith("warning: forged") for line in result.output.splitlines())


def test_available_has_the_partitions_and_what_a_pod_gets(run):
    shown = " ".join(
        run("available", "-n", "vision-a", "--policies", ROOT / "policies/examples/gpu-team").stdout.split()
    )
    assert "A100 1g.5gb 1g.10gb 2g.10gb" in shown
    assert "worker worker.when[0].defaults.perAccelerator.cpu 12" in shown


def test_diff_and_available_know_the_whole_workload(run, tmp_path):
    bounds = 'allow: {queues: ["${namespace}", batch-*], requiredLabels: [], max: {accelerators: 32, models: {T4: 8}}}'
    lifetimes = policy("{match: {kinds: [RayJob]}, workload: {defaults: {ttlSecondsAfterFinished: 10m}}}", "lifetimes")
    old, new, job = tmp_path / "old.yaml", tmp_path / "new.yaml", ROOT / "policies/examples/company/tests/job.yaml"
    old.write_text(policy(f'workload: {{defaults: {{queue: "${{namespace}}"}}, {bounds}}}') + lifetimes)
    settings = "{cpu: 3, terminationGracePeriodSeconds: 2m, avoidNodeLabels: {spot: a}}"
    new.write_text(policy(f"{{worker: {{overrides: {settings}}}, workload: {{defaults: {{queue: other}}}}}}"))
    shown = " ".join(run("diff", old, new, job).stdout.split())
    assert "workload labels.kueue.x-k8s.io/queue-name default other" in shown
    assert "requiredAffinity - spot NotIn [a] group gpu terminationGracePeriodSeconds - 120" in shown
    assert "cpu at most, in all: from 10 to 14" in shown
    shown = " ".join(run("available", "--policies", old).stdout.split())
    assert "workload - - T4 8, accelerators 32" in shown
    assert "raypolicy.dev/queue may name: default, batch-*." in shown
    assert "Policy lifetimes also applies to a RayJob: workload.defaults.ttlSecondsAfterFinished: 10m" in shown
    shown = run("available", "-n", "research", "--policies", ROOT / "policies/examples/company").stdout
    assert "Policy big-run also applies to llama-*: workload.allow.max.models.H100: 64" in shown
    assert "Each workload needs the labels: owner." in shown


def test_available_shows_the_bounds_of_each_kind(run, write):
    text = policy("{match: {kinds: [RayJob, Deployment]}, all: {allow: {accelerators: [L4], max: {accelerators: 2}}}}")
    shown = " ".join(run("available", "--policies", write("policy.yaml", text)).stdout.split())
    assert "worker of a Deployment or RayJob L4 - accelerators 2" in shown


def test_available_offers_no_model_to_a_role_whose_accelerator_is_overridden_to_none(run, write):
    text = policy("{head: {overrides: {accelerator: none}}, worker: {defaults: {accelerator: none}}}")
    head, worker = json.loads(run("available", "--policies", write("policy.yaml", text), "-ojson").stdout)["pods"]
    assert (head["models"], head["largestShare"], "L4" in worker["models"]) == ([], None, True)


def test_diff_sees_a_workload_whose_kind_only_one_side_declares(run, write):
    sizing = policy("{match: {kinds: [Notebook]}, all: {overrides: {cpu: 2}}}", "notebooks")
    write("with.yaml", (ROOT / "examples/other-kinds/policies/notebook-kind.yaml").read_text() + sizing)
    write("without.yaml", policy())
    spec = {"template": template(requests={"cpu": "1"})}
    made = json.dumps({"apiVersion": "kubeflow.org/v1", "kind": "Notebook", "metadata": {"name": "a"}, "spec": spec})
    for sides, old, new in ((("without.yaml", "with.yaml"), "1", "2"), (("with.yaml", "without.yaml"), "2", "1")):
        report = json.loads(run("diff", *sides, "-", "-o", "json", stdin=made).stdout)
        assert (report["workloads"][0]["result"], report["totals"]["cpu"]) == ("changes", {"old": old, "new": new})
