"""The invariants, over generated pods, annotations and policies. `admit` checks the patch and the second pass."""

from copy import deepcopy

from hypothesis import assume, given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity

from tests.support import strategies
from tests.support.kuberay import cluster_of, pod_of
from tests.support.objects import GPU, RECORD, admit, cluster, group, groups_of, ray_container, sizes, terms
from webhook import families
from webhook.authorship.history import take_back
from webhook.engine import decide, render
from webhook.kube.normal_form import normalized

_OURS_IN_SPEC = ("nodeSelector", "affinity", "tolerations", "volumes", "serviceAccountName", "priorityClassName")
_OURS_IN_SPEC += ("runtimeClassName", "schedulerName", "imagePullSecrets")
_OUR_ENV = ("RAY_OVERRIDE_RESOURCES", "NVIDIA_VISIBLE_DEVICES", "A", "B", "Z")


@st.composite
def accepted_pods(draw):
    platform, specs = draw(strategies.PLATFORMS), draw(strategies.SPECS)
    spec = group("a", draw(strategies.templates(platform)))
    if draw(st.booleans()):
        del spec["groupName"]
    made, policies = pod_of(spec), strategies.policies_of(specs, platform)
    assume(not decide(made, policies, "default").problems)
    return made, policies, specs


@given(accepted_pods())
def test_no_limit_is_below_its_request_and_bounds_hold(case):
    made, policies, specs = case
    result = admit(made, policies)
    amounts = {
        name: [parse_quantity(each) for each in sizes(result, name) if each is not None]
        for name in ("cpu", "memory", GPU)
    }
    assert all(each == sorted(each) for each in amounts.values())
    assert len(set(amounts[GPU])) <= 1
    is_worker = made["metadata"]["labels"]["ray.io/node-type"] == "worker"
    for spec in (spec for spec in specs if spec.get("apply") != "optIn"):
        for section in [
            spec.get("all"),
            *([spec.get("worker"), spec.get("groups", {}).get("a*")] if is_worker else []),
        ]:
            for name, most in (section or {}).get("allow", {}).get("max", {}).items():
                assert all(each <= parse_quantity(most) for each in amounts.get(name, amounts[GPU]))


@given(accepted_pods())
def test_nothing_else_changes(case):
    made, policies, _ = case
    before, after = deepcopy(made), admit(made, policies)
    for each in (before, after):
        for part, key in (("annotations", RECORD), ("annotations", "note"), ("labels", "team"), ("labels", "tier")):
            each["metadata"].setdefault(part, {}).pop(key, None)
        for key in _OURS_IN_SPEC:
            each["spec"].pop(key, None)
        ray = ray_container(each)
        ray.pop("resources", None)
        ray["env"] = [entry for entry in ray["env"] if entry["name"] not in _OUR_ENV]
        ray["volumeMounts"] = [
            mount for mount in ray["volumeMounts"] if not mount["mountPath"].startswith(("/data", "/more"))
        ]
    assert before == after


@given(accepted_pods())
def test_the_record_accounts_for_every_change(case):
    made, policies, _ = case
    patched = render.open_pod(families.pod_set_of(admit(made, policies)))
    stored = patched.stored_record()
    take_back(patched, stored.changes if stored else ())
    assert normalized(patched.document) == normalized(made)


@given(st.data(), strategies.PLATFORMS, strategies.SPECS, strategies.annotations())
def test_a_job_its_cluster_and_their_pods_agree_with_patching_the_pods_alone(data, platform, specs, annotations):
    head, worker = (data.draw(strategies.templates(platform)) for _ in range(2))
    job, policies = (
        cluster(annotations, group("a", worker), head=head, kind="RayJob"),
        strategies.policies_of(specs, platform),
    )
    assume(not decide(job, policies, "default").problems)
    owned = cluster_of(admit(job, policies))
    assert admit(owned, policies) == owned
    checked = admit(job, policies, write_templates=False)
    for patched, unpatched in zip(map(pod_of, groups_of(owned)), map(pod_of, groups_of(checked)), strict=True):
        assert admit(patched, policies) == patched
        alone = admit(unpatched, policies)
        assert normalized(ray_container(alone).get("resources") or {}) == normalized(
            ray_container(patched).get("resources") or {}
        )
        assert terms(alone) == terms(patched)
