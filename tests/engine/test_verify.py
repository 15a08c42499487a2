"""`verify` judges an object as it stands, with no mutation."""

from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import strategies
from tests.support.general import workload
from tests.support.kuberay import pod, pod_of
from tests.support.objects import GPU, admit, catalog, cluster, group, groups_of, load, policy, template
from webhook.engine import decide
from webhook.engine.verify import verify

QUEUE = "kueue.x-k8s.io/queue-name"
MODEL = "cloud.google.com/gke-accelerator"


def under(spec):
    return load(policy(spec), catalog("{platform: gke}"))


def problems(made, spec):
    return " ".join(verify(made, under(spec), "default"))


def at_admission(made, spec, old=None):
    return " ".join(decide(made, under(spec), "default", old=old).problems)


def job(queue=None, **spec):
    made = cluster(None, group("w", template(limits={"cpu": "4"}), replicas=2, maxReplicas=2), kind="RayJob")
    made["metadata"]["labels"] = {QUEUE: queue} if queue else {}
    made["spec"] |= spec
    return made


def gpus(model, count=1):
    return {"limits": {GPU: str(count)}} | ({"nodeSelector": {MODEL: model}} if model else {})


def shm(size):
    mount = {"volumeMounts": [{"name": "own", "mountPath": "/dev/shm"}]}
    return {"container": mount, "volumes": [{"name": "own", "emptyDir": {"medium": "Memory", "sizeLimit": size}}]}


@pytest.mark.parametrize("as_pod", [True, False])
@pytest.mark.parametrize(
    ("allow", "within", "beyond", "said"),
    [
        ("{accelerators: [L4]}", gpus("nvidia-l4"), gpus("nvidia-tesla-a100"), "leaves only L4"),
        ("{accelerators: [L4]}", gpus("nvidia-l4"), gpus(None), "may run on other nodes too"),
        ("{max: {accelerators: 2}}", gpus(None, 2), gpus(None, 3), "accelerators 3"),
        ("{max: {cpu: 4}}", {"limits": {"cpu": "4"}}, {"limits": {"cpu": "5"}}, "cpu 5"),
        ("{max: {memory: 4Gi}}", {"limits": {"memory": "4Gi"}}, {"limits": {"memory": "5Gi"}}, "memory 5Gi"),
        ("{max: {ephemeralStorage: 1Gi}}", {}, {"limits": {"ephemeral-storage": "2Gi"}}, "ephemeral-storage 2Gi"),
        ("{max: {shm: 1Gi}}", shm("1Gi"), shm("2Gi"), "shm 2Gi"),
        (
            "{max: {gpuShare: 5GB}}",
            {"limits": {"nvidia.com/mig-1g.5gb": "1"}},
            {"limits": {"nvidia.com/mig-3g.20gb": "1"}},
            "gpuShare 20",
        ),
        ("{serviceAccounts: [a]}", {"serviceAccountName": "a"}, {"serviceAccountName": "b"}, "'b' is not allowed"),
    ],
)
def test_each_bound_of_a_pod(allow, within, beyond, said, as_pod):
    def made(fields):
        workers = group("w", template(**fields))
        return pod_of(workers) if as_pod else cluster(None, workers)

    assert problems(made(within), f"worker: {{allow: {allow}}}") == ""
    assert said in problems(made(beyond), f"worker: {{allow: {allow}}}")


@pytest.mark.parametrize(
    ("allow", "within", "beyond", "said"),
    [
        ("{queues: [team-*]}", job("team-a"), job("other"), "queue other is not allowed"),
        (
            "{max: {activeDeadlineSeconds: 60}}",
            job(activeDeadlineSeconds=60),
            job(activeDeadlineSeconds=61),
            "activeDeadlineSeconds 61",
        ),
        ("{max: {activeDeadlineSeconds: 60}}", cluster(), job(), "a job with no activeDeadlineSeconds"),
        ("{max: {cpu: 7}}", cluster(), job(), "2 x 4 (group w)"),
        ("{max: {pods: 4}}", job(), cluster(), "pods 5 in all"),
        ("{max: {accelerators: 1}}", job(), cluster(None, group("w", template(**gpus(None, 2)))), "accelerators 8"),
    ],
)
def test_each_bound_of_a_workload(allow, within, beyond, said):
    spec = f"workload: {{allow: {allow}}}"
    assert problems(within, spec) == ""
    assert said in problems(beyond, spec)
    assert at_admission(beyond, spec, old=beyond) == ""
    wrapper = {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": "AppWrapper"}
    assert said in at_admission(wrapper | {"spec": {"components": [{"template": beyond}]}}, spec)


def test_no_setting_is_applied_first():
    spec = "all: {overrides: {cpu: 2}, allow: {max: {cpu: 4}}}"
    large = pod(limits={"cpu": "8"})
    assert "cpu 8" in problems(large, spec)
    assert problems(admit(large, under(spec)), spec) == ""
    assert problems(pod({"cpu": "8"}), "all: {allow: {max: {cpu: 4}}}") == ""


def test_a_policy_that_does_not_match_or_only_audits_bounds_nothing():
    for how in ("mode: audit", "apply: optIn", "match: {namespaces: [other]}"):
        assert problems(job(), f"{{{how}, all: {{allow: {{max: {{cpu: 1}}}}}}}}") == ""


def test_a_stored_breach_passes_until_its_template_is_edited():
    spec = "{match: {kinds: [Job]}, worker: {allow: {max: {cpu: 1}}}}"
    stored = workload("Job", limits={"cpu": "4", GPU: "1"})
    started, edited = deepcopy(stored), deepcopy(stored)
    started["spec"]["template"]["spec"]["nodeSelector"] = {"flavor": "spot"}
    edited["spec"]["template"]["spec"]["containers"][0]["image"] = "another"
    assert at_admission(started, spec, old=stored) == ""
    assert "cpu 4" in at_admission(edited, spec, old=stored)


def test_a_total_above_its_cap_may_fall_but_not_rise():
    spec, smaller, larger = "workload: {allow: {max: {pods: 1}}}", job(), job()
    groups_of(larger)[1] |= {"replicas": 3, "maxReplicas": 3}
    assert at_admission(smaller, spec, old=larger) == ""
    assert "pods 5 in all" in at_admission(larger, spec, old=smaller)


_OF_WORKLOADS = st.sampled_from(
    [
        {},
        {"defaults": {"queue": "given"}, "allow": {"queues": ["other"]}},
        {"defaults": {"activeDeadlineSeconds": 60}, "allow": {"max": {"activeDeadlineSeconds": 60}}},
        {"allow": {"max": {"cpu": 8, "accelerators": 4}}},
    ]
)


@given(st.data(), strategies.PLATFORMS, _OF_WORKLOADS)
def test_whatever_is_accepted_passes(data, platform, of_workloads):
    specs = data.draw(strategies.specs(platform))
    policies = strategies.policies_of([*specs, {"workload": of_workloads}], platform)
    workers = group("a", data.draw(strategies.templates(platform)))
    for made in (pod_of(workers), cluster(None, workers), cluster(None, workers, kind="RayJob")):
        outcome = decide(made, policies, "default")
        assert outcome.problems or verify(outcome.result, policies, "default") == []
