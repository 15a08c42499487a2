from tests.support.objects import policy
from tests.support.team import manifest

VALUES = {"relay": {"enabled": True}}


def test_a_service_whose_definition_would_drop_managed_by_is_refused(team):
    team.use(policy({"match": {"namespaces": [team.namespace]}, "targetNamespace": "default"}))
    dry_run = ("--dry-run=server",)
    team.wait_for(
        lambda: "Upgrade KubeRay" in team.apply(manifest("RayService"), *dry_run, check=False).stderr, "the refusal"
    )
    assert "is a stand-in" in team.apply(manifest("RayJob"), *dry_run).stderr
