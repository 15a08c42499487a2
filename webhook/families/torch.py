"""What a PyTorchJob tells torchrun, which starts a process for each GPU unless it is given a number."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from webhook.families import launchers
from webhook.families.launchers import Processes
from webhook.kinds.pod_sets import PodSet
from webhook.kinds.told import ACCELERATORS, Told, count_in, env_of
from webhook.kube.draft import Change
from webhook.kube.fields import LIMITS
from webhook.kube.objects import Json, Object, as_text, count_at, dig, map_at

_BY_NODES_CPUS = Told(
    "with no GPU, torchrun starts a process for each of the node's CPUs",
    "Set the job's nprocPerNode to a number.",
    most=0,
    is_harmless=True,
)


class Job(NamedTuple):
    """The job's number of processes on each node, as text, and its number of nodes."""

    processes: str = ""
    nodes: int = 0


class TorchPodSet(PodSet):
    """A pod or a group of a PyTorchJob. `shared` is a `Job`."""

    __slots__ = ()
    fixes_sizes, shared_by_pods = True, Job()

    @staticmethod
    def shared_in(workload: Object, cluster: Json) -> Job:
        processes = count_at(cluster, "elasticPolicy", "nProcPerNode") or dig(cluster, ("nprocPerNode",))
        counts = (count_at(group, "replicas") for group in map_at(cluster, "pytorchReplicaSpecs").values())
        return Job(as_text(processes), sum(1 if count is None else count for count in counts))

    def told(self, resource: str, limits: Object) -> Iterator[Told]:
        """Read the processes on each node. A launcher's option beats the job's field, which a pod has in its env."""
        job = self.shared
        if not self.is_template:
            job = Job(env_of(self.main, "PET_NPROC_PER_NODE"), count_in(env_of(self.main, "PET_NNODES")))
        processes = launchers.processes_in(self.main, job.nodes) or Processes("the job's nprocPerNode", job.processes)
        if resource == ACCELERATORS:
            yield from processes.told()
        elif resource == "cpu" and processes.value in ("", "auto", "cpu") and launchers.runs_torchrun(self.main):
            has_devices = any("/" in name for name in limits) or "resourceClaims" in self.pod["spec"]
            if not has_devices:
                yield _BY_NODES_CPUS

    def render_inputs(self, changes: Collection[Change] | None) -> Json:
        """Return the number of processes, if raypolicy has changed the group's devices."""
        has_devices = any(change.field.kind is LIMITS and "/" in change.field.key for change in changes or ())
        return count_in(self.shared.processes) if has_devices else None
