"""The one table of released names that have moved, and the import finder that keeps each name working."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# A row is `released place > today's place`, and the names that went that way. `old=new` renames. Places are under
# `webhook`. The names in a package are modules; those in `module:` or `module:object` are attributes.
_TABLE = """
. > families  ray
authorship > authorship  kueues=kueue_additions
authorship.history: > authorship.history:  holds=is_in_effect standing=surviving_changes
authorship.reading:Authorship > authorship.reading:Authorship  anew=reset_to_authored answering=check_stale
  holds=is_in_effect kueues=kueue_additions possibly_kueues=maybe_added_by_kueue standing=surviving_changes
  target=pod_set under=with_changes_of
cli > cli.commands  accelerators available diff doctor explain mutate relay schema serve status test validate
cluster > cluster  mirror=informer
cluster > diagnosis  currency=refresh_preview doctor nodes pending queues reader relayed survey
cluster.doctor > diagnosis.doctor  finding flavors fleet install operators pods
cluster.informer: > cluster.informer:  Mirror=Informer
cluster.policy_objects: > cluster.policy_objects:  PolicyMirrors=PolicyInformers
cluster.policy_objects:PolicyInformers > cluster.policy_objects:PolicyInformers  heard_at=synced_at
diagnosis.survey: > diagnosis.survey:  Standing=WorkloadStatus
diagnosis.survey:Survey > diagnosis.survey:Survey  standing=status_of
diagnosis.survey: > families:  RAY_API=RAY.api_path
engine > engine.workloads  consequences=update groups inheritance queueing refresh=update submitter templates
  updates=update_rule
engine > families.ray  targets=resources
engine.matching:Matcher > engine.matching:Matcher  match_target=match_pod_set
engine.workloads: > engine.workloads.workload:  Workload policies_in_force
engine.workloads.groups: > engine.workloads.groups:  GroupJudge=GroupUpdater
engine.workloads.inheritance:Inheritance > engine.workloads.inheritance:Inheritance  asked=annotations
  asked_of=annotations_for
engine.workloads.templates: > engine.workloads.templates:  Marking=EmptyRecord
engine.workloads.templates:TemplateRenderer > engine.workloads.templates:TemplateRenderer  marking=empty_record
engine.workloads.update: > engine.workloads.update:  asking=with_refresh is_asked_for=asks_for_refresh
  of_edit=consequence_of
engine.workloads.update_rule: > authorship.history:  take_back
families.ray.family: > families:  every_target=every_pod_set has_own_pod=RAY.has_submitter_pod
  head_image=RAY.submitter_image is_generated=RAY.is_generated target_of=RAY.submitter_pod_set
  template_path=RAY.submitter_path
families.ray.family: > families.ray.family:  generated=generated_submitter
families.ray.fields: > families:  KINDS=FIELD_KINDS named=field_named
families.ray.fields: > families.base:  RayDraft=PodSetDraft faults_in
families.ray.kuberay: > families:  SHM_VOLUME=RAY.shm_volume is_own_account=RAY.operator_wrote_account
  is_own_container=RAY.operator_wrote_container will_add_shm=RAY.operator_adds_shm
families.ray.kuberay: > families.ray.family:  runs_autoscaler
families.ray.reserved: > families:  is_kuberays_env=is_operators_env owner_of_env owner_of_key
families.ray.resources: > families:  is_finished=RAY.is_finished is_owned_by_ray=RAY.is_owned
  is_ray_resource=RAY.is_workload pod_count=RAY.pod_count pod_target=pod_set_of suspension=RAY.suspension
  targets_in=pod_sets_in template_targets=RAY.templates
families.ray.resources: > families.base:  HEAD SUBMITTER Target=PodSet WORKER title_of
kube > .  record
kube > kube  meaning=normal_form
kube.normal_form: > kube.normal_form:  meaning=normalized
kueue: > kueue:  could_have_made=only_kueue_fields_differ marks_in=bookkeeping_in notices=requeues_for
  placement_in=selector_and_tolerations
mutations > mutations.accelerators  accelerator conditions devices=holding held_devices overruled_selectors own_choice
  tpu
mutations > mutations.ray  node_resources object_store
mutations.affinity: > mutations.affinity:  placements=required_terms
mutations.pod: > mutations.ray.pod:  RayPod
mutations.ray: > mutations.ray.agreement:  apply
policy > policy  offers=candidates
policy.annotations: > policy.annotations:  asked_in=annotations_in
policy.candidates: > policy.candidates:  NoOfferError=NoCandidateError Offer=Candidate Offers=Candidates
  offers_for=candidates_for
policy.candidates:Candidates > policy.candidates:Candidates  offers=candidates
policy.catalog: > kube.devices:  TPU
policy.proposals: > policy.proposals:  Surroundings=ExistingPolicies
policy.rules: > policy.policy_set:  PolicySet
ray > families  limits
ray > families.ray  fields kuberay reserved start submitters=family targets=resources
record: > record:  is_marked=has_record
relay > relay  backlog=work_queue
relay.policies:RelayPolicies > relay.policies:RelayPolicies  mirrors=informers
relay.work_queue: > relay.work_queue:  Backlog=WorkQueue
server.reload:LivePolicies > server.reload:LivePolicies  surroundings=existing
stand_ins: > stand_ins:  Placement=RelayProgress placement_of=progress_of source_mark=reference_to
"""


def _joined(place: str, name: str) -> str:
    return f"webhook.{place}{'' if place.endswith(':') else '.'}{name}".replace("...", ".")


MOVED = {
    _joined(old, name.partition("=")[0]): _joined(new, name.rpartition("=")[2])
    for old, _, new, *names in map(str.split, _TABLE.replace("\n ", " ").strip().splitlines())
    for name in names
}
_HAVE_LOST_NAMES = {name.partition(":")[0] for name in MOVED if ":" in name}


class _Alias(Loader):
    """Gives a module's released name the very module object, as a caller may patch the module."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


class _WithLostNames(SourceFileLoader):
    """Loads a module that has lost names. A lost name is resolved on first use, so no import points upwards."""

    def exec_module(self, module: ModuleType) -> None:
        def lost(name: str) -> Any:
            if f"{self.name}:{name}" not in MOVED:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return resolve_name(MOVED[f"{self.name}:{name}"])

        super().exec_module(module)
        vars(module)["__getattr__"] = lost
        for old, new in MOVED.items():
            owner, _, member = old.rpartition(".")
            if owner.startswith(f"{self.name}:"):
                setattr(resolve_name(owner), member, _delegate(new.rpartition(".")[2]))


def _delegate(member: str) -> property:
    return property(lambda instance: getattr(instance, member))


class Finder(MetaPathFinder):
    """Finds the modules that the table names, and leaves every other import to Python."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Return an alias for a module that has moved, or the usual spec with a loader that adds lost names."""
        if name in MOVED:
            return ModuleSpec(name, _Alias())
        spec = PathFinder.find_spec(name, path) if name in _HAVE_LOST_NAMES else None
        if spec and spec.origin:
            spec.loader = _WithLostNames(name, spec.origin)
        return spec
