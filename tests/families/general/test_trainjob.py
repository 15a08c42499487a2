"""A TrainJob, whose templates are in its runtime."""

from copy import deepcopy

import pytest

from tests.support.general import STEP, runtime, train_job
from tests.support.objects import GPU, admit, load, policy, refusal, warnings
from webhook.engine import Mode, decide
from webhook.engine.verify import verify
from webhook.kinds.controllers import Controllers
from webhook.kube.store import KUEUE, NO_STORE, Manifests, Store


def under(spec="apply: optIn", *runtimes):
    policies = load(policy(f"{{match: {{kinds: [TrainJob]}}, {spec}}}"))
    return policies.with_store(Manifests(runtimes or [runtime()], NO_STORE))


def patches_of(job, manager="raypolicy.dev/manager"):
    (patch,) = (each for each in job["spec"]["runtimePatches"] if each["manager"] == manager)
    jobs = patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    return {each["name"]: each["template"]["spec"]["template"]["spec"] for each in jobs}


def patch_by(manager, of="node", **spec):
    job = {"name": of, "template": {"spec": {"template": {"spec": spec}}}}
    return {"manager": manager, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [job]}}}}


def test_the_sizes_go_to_the_trainer_with_the_runtimes_others_and_the_rest_to_a_patch():
    job = admit(train_job({"accelerator": "A100:2", "memory": "8Gi"}), under("all: {defaults: {env: {A: b}}}"))
    assert job["spec"]["trainer"] == {
        "numNodes": 2,
        "numProcPerNode": 2,
        "env": [{"name": "A", "value": "b"}],
        "resourcesPerNode": {"requests": {"cpu": "3", "memory": "8Gi", GPU: "2"}, "limits": {GPU: "2"}},
    }
    patch = patches_of(job)["node"]
    assert set(patch) == {"affinity", "tolerations", "volumes", "containers"}
    assert patch["containers"] == [
        {"name": "node", "volumeMounts": [{"mountPath": "/dev/shm", "name": "raypolicy-shm"}]}
    ]


def test_bounds_see_what_the_runtime_gives():
    large = runtime(resources={"limits": {GPU: "8"}})
    assert "accelerators 8" in refusal(train_job(), under("all: {allow: {max: {accelerators: 4}}}", large))
    assert "2 x 8 (group node)" in refusal(train_job(), under("workload: {allow: {max: {accelerators: 9}}}", large))
    assert "ClusterTrainingRuntime gone, which could not be read" in refusal(
        train_job({"cpu": "1"}, of="gone"), under()
    )


def test_the_authors_patch_stays_and_ours_comes_before_kueues():
    job, own = train_job({"accelerator": "L4"}), {"key": "mine", "operator": "Exists"}
    job["spec"]["runtimePatches"] = [
        patch_by("example.com/me", tolerations=[own]),
        {"manager": "kueue.x-k8s.io/manager"},
    ]
    result = admit(job, under())
    assert [each["manager"].partition(".")[0] for each in result["spec"]["runtimePatches"]] == [
        "example",
        "raypolicy",
        "kueue",
    ]
    assert [each["key"] for each in patches_of(result)["node"]["tolerations"]] == ["mine", GPU]


def test_the_tolerations_of_a_flavor_do_not_displace_ours():
    stored = admit(train_job({"accelerator": "L4"}), under())
    stored["spec"]["suspend"] = True
    admitted = deepcopy(stored)
    admitted["spec"]["runtimePatches"].append(patch_by("kueue.x-k8s.io/manager", tolerations=[{"key": "spot"}]))
    kueues = patches_of(admit(admitted, under(), old=stored), "kueue.x-k8s.io/manager")
    assert [each["key"] for each in kueues["node"]["tolerations"]] == ["spot", GPU]


def test_the_same_manifest_keeps_what_is_stored_and_a_refresh_is_refused():
    job, later = (
        train_job({"accelerator": "L4:2"}, env=[{"name": "B", "value": "c"}]),
        under("all: {overrides: {cpu: 7}}"),
    )
    stored = admit(job, under("all: {defaults: {env: {A: b}}}"))
    assert admit(job, later, old=stored)["spec"] == stored["spec"]
    refreshed = deepcopy(stored)
    refreshed["metadata"]["annotations"]["raypolicy.dev/refresh"] = "1"
    assert "Kubernetes lets no TrainJob do that" in refusal(refreshed, later, old=stored)


@pytest.mark.parametrize("setting", ["priorityClassName: a", "imagePullPolicy: Never", "schedulerName: a"])
def test_a_setting_that_has_no_field_is_reported(setting):
    assert "a TrainJob has no field for that" in warnings(train_job(), under(f"all: {{defaults: {{{setting}}}}}"))
    assert "a TrainJob has no field for that" in refusal(train_job(), under(f"all: {{overrides: {{{setting}}}}}"))


def test_with_mpi_the_launcher_is_a_node_or_a_head():
    asking = train_job({"accelerator": "L4:2"})
    job = admit(asking, under("apply: optIn", runtime(mpi={"numProcPerNode": 1, "runLauncherAsNode": True})))
    assert (patches_of(job)["launcher"], job["spec"]["trainer"]["numProcPerNode"]) == (patches_of(job)["node"], 2)
    # Trainer then gives the nodes no resources but the runtime's.
    assert "has no field for that" in refusal(asking, under("apply: optIn", runtime(mpi={"numProcPerNode": 1})))
    four = runtime(mpi={"numProcPerNode": 4, "runLauncherAsNode": True})
    assert "numProcPerNode is 4" in decide(asking, under("apply: optIn", four), "default").refusal


def test_a_launcher_that_is_a_node_must_be_like_the_nodes():
    def mpi():
        return runtime(mpi={"numProcPerNode": 1, "runLauncherAsNode": True})

    patched, larger = train_job({"accelerator": "L4"}), mpi()
    patched["spec"]["runtimePatches"] = [patch_by("example.com/me", serviceAccountName="admin")]
    assert "launcher and node differ in serviceAccountName" in refusal(patched, under("apply: optIn", mpi()))
    nodes = larger["spec"]["template"]["spec"]["replicatedJobs"][1]["template"]["spec"]["template"]["spec"]
    nodes["containers"][0]["resources"] = {"limits": {GPU: "8"}}
    assert "differ in resources" in refusal(train_job({"memory": "8Gi"}), under("apply: optIn", larger))
    assert admit(train_job({"memory": "8Gi"}, resourcesPerNode={"limits": {GPU: "2"}}), under("apply: optIn", larger))
    assert admit(train_job(), under("apply: optIn", larger)) == train_job()


def test_a_launcher_and_nodes_may_spell_the_same_otherwise_and_an_override_reaches_both():
    def runtime_with(launcher, nodes):
        made = deepcopy(runtime(mpi={"numProcPerNode": 1, "runLauncherAsNode": True}))
        for job, (cpu, more) in zip(made["spec"]["template"]["spec"]["replicatedJobs"], (launcher, nodes), strict=True):
            spec = job["template"]["spec"]["template"]["spec"]
            spec |= more | {"containers": [spec["containers"][0] | {"resources": {"requests": {"cpu": cpu}}}]}
        return made

    two = [{"key": "a", "operator": "Exists"}, {"key": "b", "operator": "Exists"}]
    alike = runtime_with((1, {"nodeSelector": {}, "tolerations": two}), ("1000m", {"tolerations": two[::-1]}))
    assert admit(train_job({"memory": "1Gi"}), under("apply: optIn", alike))
    overriding = under("all: {overrides: {cpu: 2}}", runtime_with(("2", {}), ("8", {})))
    job = admit(train_job(resourcesPerNode={"requests": {"cpu": "4"}}), overriding)
    assert job["spec"]["trainer"]["resourcesPerNode"] == {"requests": {"cpu": "2"}}


def test_only_kueue_places_the_pods_by_kueues_patch():
    chart, policies = Mode(controllers=Controllers({}, ["kueue"])), under("all: {overrides: {nodeSelector: {pool: a}}}")
    forged = train_job()
    forged["spec"]["runtimePatches"] = [patch_by("kueue.x-k8s.io/manager", nodeSelector={"pool": "b"})]
    assert "only Kueue may write" in refusal(forged, policies)
    labelling = deepcopy(forged)
    (job,) = labelling["spec"]["runtimePatches"][0]["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    job["template"]["spec"]["template"] = {"metadata": {"annotations": {"gpu-fraction": "0.9"}}}
    assert "only Kueue may write" in refusal(labelling, policies)
    stored = admit(train_job(), policies, mode=chart)
    started = deepcopy(stored)
    started["spec"]["runtimePatches"] += forged["spec"]["runtimePatches"]
    assert "only Kueue may write" in refusal(started, policies, old=stored, mode=chart, user="author")
    assert admit(started, policies, old=stored, mode=chart, user="kueue") == started
    assert admit(started, policies, old=stored, mode=Mode(trusted_operators=["other"]), user="kueue") == started
    assert admit(started, policies, old=started, mode=chart, user="author") == started


class WithoutKueue(Store):
    def missing(self, references):
        return {reference: "" for reference in references if reference == KUEUE}


def test_where_kueues_account_is_not_known_an_update_gets_no_more_than_kueue_could_have_written():
    chart, policies = Mode(controllers=Controllers()), under("all: {allow: {serviceAccounts: [team]}}")
    stored = admit(train_job(), policies, mode=chart)

    def with_patch(**spec):
        patches = [*stored["spec"]["runtimePatches"], patch_by("kueue.x-k8s.io/manager", **spec)]
        return stored | {"spec": stored["spec"] | {"runtimePatches": patches}}

    started = with_patch(nodeSelector={"flavor": "a"}, tolerations=[{"key": "a"}], schedulingGates=[{"name": "a"}])
    assert admit(started, policies, old=stored, mode=chart, user="someone") == started
    for forged in (with_patch(serviceAccountName="admin"), with_patch(volumes=[{"name": "a", "emptyDir": {}}])):
        assert "only Kueue may write" in refusal(forged, policies, old=stored, mode=chart, user="someone")
    alone = policies.with_store(Manifests([runtime()], WithoutKueue()))
    assert "only Kueue may write" in refusal(started, alone, old=stored, mode=chart, user="someone")


def test_none_takes_the_gpus_of_a_runtime_that_has_no_other_resources():
    job = admit(train_job({"accelerator": "none"}), under("apply: optIn", runtime(resources={"limits": {GPU: "2"}})))
    assert job["spec"]["trainer"]["resourcesPerNode"] == {"limits": {GPU: "0"}}


def with_initializer(resources=None, **counts):
    made, container = runtime(), {"name": "dataset-initializer", "resources": resources or {}}
    job = {
        "name": "dataset-initializer",
        "template": {"spec": counts | {"template": {"spec": {"containers": [container]}}}},
    }
    made["spec"]["template"]["spec"]["replicatedJobs"].insert(0, job)
    return made


def test_an_initializer_is_not_patched_but_its_authors_patch_is_bounded():
    policies = under(
        "all: {overrides: {nodeSelector: {pool: a}}, allow: {serviceAccounts: [team]}}", with_initializer()
    )
    job = train_job()
    job["spec"]["runtimePatches"] = [patch_by("example.com/me", "dataset-initializer", serviceAccountName="team")]
    assert set(patches_of(admit(job, policies))) == {"node"}
    for manager in ("example.com/me", "raypolicy.dev/manager"):
        job["spec"]["runtimePatches"] = [patch_by(manager, "dataset-initializer", serviceAccountName="admin")]
        said = "group dataset-initializer: service account 'admin' is not allowed"
        assert said in refusal(job, policies)
        assert said in " ".join(verify(job, policies, "default"))
    assert said in refusal(job, policies, old=train_job())


def test_every_job_of_a_runtime_meets_the_caps_and_counts_in_the_totals():
    large = with_initializer({"limits": {GPU: "4"}}, parallelism=3)
    capped, in_all = (under(f"{role}: {{allow: {{max: {{accelerators: 2}}}}}}", large) for role in ("all", "workload"))
    assert "group dataset-initializer: accelerators 4" in refusal(train_job(), capped)
    assert "3 x 4 (group dataset-initializer)" in refusal(train_job(), in_all)
    # What runs already may be suspended and resumed.
    suspended = train_job()
    suspended["spec"]["suspend"] = True
    for policies in (capped, in_all):
        assert admit(suspended, policies, old=train_job()) == suspended


def test_a_patch_cannot_make_another_job_the_trainer():
    job, patch = train_job(resourcesPerNode={"limits": {GPU: "8"}}), patch_by("example.com/me")
    patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"][0]["template"]["metadata"] = {"labels": STEP}
    job["spec"]["runtimePatches"] = [patch]
    spec = "workload: {allow: {max: {accelerators: 8}}}"
    assert "a patch changes the label" in refusal(job, under(spec, runtime(mpi={"numProcPerNode": 1})))
    job["spec"]["trainer"]["numNodes"] = 1
    assert admit(job, under(spec))["spec"]["trainer"] == job["spec"]["trainer"]


@pytest.mark.parametrize(
    "trainer", [{}, {"env": [{"name": "B", "value": "c"}]}, {"resourcesPerNode": {"requests": {"cpu": "2"}}}]
)
@pytest.mark.parametrize("patches", [[], [patch_by("example.com/me", nodeSelector={"zone": "a"})]])
def test_the_same_manifest_keeps_what_is_stored_after_the_runtime_has_changed(trainer, patches):
    spec, later = (
        "all: {defaults: {env: {A: b}}, allow: {max: {cpu: 4}}}",
        runtime(resources={"requests": {"cpu": "5"}}),
    )
    pod = later["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]
    pod["tolerations"] = [{"key": "new", "operator": "Exists"}]
    pod["containers"][0]["env"] = [{"name": "A", "value": "b"}]
    job = train_job({"accelerator": "L4:2"}, **trainer)
    job["spec"] |= {"runtimePatches": patches} if patches else {}
    stored = admit(job, under(spec))
    assert admit(job, under(spec, later), old=stored)["spec"] == stored["spec"]
    # An apply merges into `trainer`, and replaces the list of patches if the manifest has one.
    applied = job | {"spec": stored["spec"] | {"runtimePatches": patches or stored["spec"]["runtimePatches"]}}
    assert admit(applied, under(spec, later), old=stored)["spec"] == stored["spec"]


@pytest.mark.parametrize(
    "edit", [{"env": []}, {"env": [{"name": "B", "value": "d"}]}, {"resourcesPerNode": {"requests": {"cpu": "2"}}}]
)
def test_an_edit_of_the_trainer_is_left_for_kubernetes_to_refuse(edit):
    policies, own = under("all: {defaults: {env: {A: b}}}"), {"env": [{"name": "B", "value": "c"}]}
    stored = admit(train_job({"accelerator": "L4:2"}, **own), policies)
    edited = decide(train_job({"accelerator": "L4:2"}, **own | edit), policies, "default", old=stored).result
    (key,) = edit
    assert edited["spec"]["trainer"][key] != stored["spec"]["trainer"][key]
