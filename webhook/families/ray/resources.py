"""KubeRay's resources: what their declarations cannot say, and what KubeRay and Kueue accept of their own fields."""

from collections.abc import Sequence

from webhook.families.ray import fields, serve
from webhook.families.ray.fields import AUTOSCALER_OPTIONS, CLUSTER_SUSPEND, DEADLINE, IDLE, SHUTDOWN, SUSPEND, TTL
from webhook.families.ray.submitter import Submitter
from webhook.kinds import Family
from webhook.kinds.pod_sets import HEAD, Count, PodSet
from webhook.kinds.told import Need
from webhook.kinds.workload_kind import Groups, OwnerProgress, Progress, WorkloadKind, as_texts
from webhook.kube import quantity, shape
from webhook.kube.fields import Field
from webhook.kube.objects import Json, Object, Path, count_at, dig, list_at, map_at, text_at, true_conditions
from webhook.mutations.workload import WorkloadUnderEdit
from webhook.notes import Cause, Note
from webhook.policy.plan import Plan
from webhook.policy.rules import SUBMITTER
from webhook.policy.settings import Setting
from webhook.rank import Rank
from webhook.record import kueue
from webhook.record.resource import QUEUE

_KUBERAY_LABELS = {
    "ray.io/is-ray-node": "yes",
    "app.kubernetes.io/name": "kuberay",
    "app.kubernetes.io/created-by": "kuberay-operator",
}
_AFTER_EDIT = {
    "RayCluster": "New pods get it, so delete those that should have it.",
    "RayJob": "The job's cluster stays as it was made. The next one, after a retry or a resume, gets it.",
    "RayService": "With the upgradeStrategy None, the service's cluster stays as it was made.",
    "RayCronJob": "The next job gets it.",
}
# What the API server fills in for a group with no maxReplicas.
_NO_MAXIMUM = 2**31 - 1


class RayKind(WorkloadKind):
    """RayCluster, RayJob, RayService or RayCronJob."""

    def __init__(self, spec: Object, family: Family, pod_set_class: type[PodSet]) -> None:
        super().__init__(spec, family, pod_set_class)
        self.own_fields = SHUTDOWN, TTL, DEADLINE, IDLE, SUSPEND, CLUSTER_SUSPEND
        self.cluster_shape = {AUTOSCALER_OPTIONS: dict}

    def cluster_path(self, workload: Object) -> Path:
        """A RayCronJob's template has a spec of its own from KubeRay 1.8 on."""
        if self.resource.kind == "RayCronJob" and dig(workload, ("spec", "jobTemplate", "spec")) is not None:
            return ("spec", "jobTemplate", "spec", "rayClusterSpec")
        return self._cluster

    def templates(self, workload: Object) -> list[PodSet]:
        """Return the head group, with the autoscaler's options that it is lent, and then the worker groups."""
        found = super().templates(workload)
        options = map_at(workload, *self.cluster_path(workload), AUTOSCALER_OPTIONS)
        lent = {key: options[key] for key in fields.AUTOSCALER_KEYS if options.get(key) is not None}
        if lent and found and (head := found[0]).role == HEAD and isinstance(head.document, dict):
            found[0] = head.with_document(head.document | {AUTOSCALER_OPTIONS: lent})
        return found

    def every_pod_set(self, workload: Object) -> list[PodSet]:
        submitter = Submitter(self, workload)
        pod_set = submitter.pod_set() if submitter.has_pod else None
        return self.templates(workload) + ([pod_set] if pod_set else [])

    def _written_labels(self, workload: Object, group: Json) -> dict[str, str]:
        return _KUBERAY_LABELS | as_texts(map_at(group, "template", "metadata", "labels") | map_at(group, "labels"))

    def _count(self, workload: Object, groups: Groups, name: str, group: Json) -> Count:
        """Hold a worker group's replicas within their minimum and maximum. The autoscaler may add more."""
        hosts = count_at(group, "numOfHosts") or 1  # At least 1, so that no group lowers a total.
        if groups.role == HEAD or not isinstance(group, dict):
            return Count(hosts=hosts)
        replicas, least, most = (count_at(group, key) for key in ("replicas", "minReplicas", "maxReplicas"))
        wanted = max(replicas or 0, least or 0)
        wanted = (wanted if most is None else min(wanted, most)) * hosts
        now = 0 if group.get("suspend") else wanted
        if most is not None and most < _NO_MAXIMUM:
            return Count(now, most * hosts, hosts)
        autoscales = dig(workload, (*self.cluster_path(workload), "enableInTreeAutoscaling"))
        return Count(now, None if autoscales else wanted, hosts)

    def faults_around_templates(self, workload: Object) -> list[shape.Fault]:
        faults = shape.faults(workload.get("metadata"), shape.METADATA, ("metadata",))
        cluster = self.cluster_path(workload)
        shapes: dict[Path, shape.Shape] = {cluster[:length]: dict for length in range(1, len(cluster))}
        if self.resource.kind in fields.JOB_KINDS:
            shapes[cluster[:-1]] = fields.JOB_SHAPE
        for path, expected in (*shapes.items(), (cluster, fields.CLUSTER_SHAPE)):
            faults += shape.faults(dig(workload, path), expected, path)
        for _, _, place in self._places(workload):
            faults += shape.faults(map_at(workload, *place), fields.COUNTS_SHAPE, place)
        return faults

    def needs(self, workload: Object) -> Sequence[Need]:
        return serve.needs_in(config) if (config := text_at(workload, "spec", "serveConfigV2")) else ()

    def suspension(self, workload: Object) -> tuple[bool, ...]:
        """Return whether the resource is suspended, and whether its cluster is."""
        return tuple(bool(dig(workload, (*spec, "suspend"))) for spec in (("spec",), self.cluster_path(workload)))

    def is_finished(self, workload: Object) -> bool:
        return text_at(workload, "status", "jobDeploymentStatus") in ("Complete", "Failed", "ValidationFailed")

    def progress(self, workload: Object) -> Progress | OwnerProgress:
        if self.resource.kind != "RayCluster":
            is_unsubmitted = self.resource.kind == "RayJob" and not text_at(workload, "status", "jobStatus")
            return OwnerProgress(
                is_running=text_at(workload, "status", "jobDeploymentStatus") == "Running",
                is_periodic=self.resource.kind == "RayCronJob",
                next_name=text_at(workload, "status", "pendingServiceStatus", "rayClusterName"),
                awaited_role=SUBMITTER if is_unsubmitted else "",
            )
        # Operators before 1.3 set no conditions.
        failure = true_conditions(workload).get("ReplicaFailure")
        refusal = text_at(failure, "message") if list_at(workload, "status", "conditions") else None
        return Progress(text_at(workload, "status", "state") == "ready", refusal)

    def about_running_pods(self, workload: Object, gpus: int) -> list[str]:
        """An edit of a RayJob never reaches the pods that run."""
        cluster = text_at(workload, "status", "rayClusterName")
        if (
            self.resource.kind != "RayJob"
            or not cluster
            or any(self.suspension(workload))
            or self.is_finished(workload)
        ):
            return []
        note = (
            "these are the job's templates, and its running pods do not have any edit made since it started. "
            f"For what they have: kubectl get raycluster {cluster} -o yaml | raypolicy explain -"
        )
        running = quantity.parse_or_none(dig(workload, ("status", "rayClusterStatus", "desiredGPU")))
        differs = f"the running cluster has {quantity.whole(running or 0)} GPUs, and these give {quantity.whole(gpus)}."
        return [note, differs] if running and running != gpus else [note]

    def effect_of_edit(self, workload: Object) -> str:
        kind, strategy = self.resource.kind, text_at(workload, "spec", "upgradeStrategy", "type")
        if kind == "RayService" and strategy != "None":
            return "will restart all pods: KubeRay starts a second cluster, and then moves the service to it."
        if kind == "RayCluster" and strategy == "Recreate":
            return "will restart all pods, as the upgradeStrategy is Recreate."
        return f"{super().effect_of_edit(workload)} {_AFTER_EDIT[kind]}"


class RayWorkload(WorkloadUnderEdit):
    """A Ray resource under edit. A RayCronJob's lifetime and queue are set on each job that it makes."""

    needed_by_kueue = (SHUTDOWN,)

    @property
    def suspensions(self) -> tuple[Field, ...]:
        return SUSPEND, CLUSTER_SUSPEND

    @property
    def _is_job(self) -> bool:
        return bool(self.document["kind"] == "RayJob")

    def writer(self, field: Field) -> Rank:
        """Count a TTL of 0 as the API server's, which fills that in."""
        writer = super().writer(field)
        return Rank.API_SERVER if field == TTL and writer is Rank.AUTHOR and not self.get(TTL) else writer

    def settings_in(self, plan: Plan) -> dict[Field, Setting]:
        """Add the lifetimes for which the resource has a field. A job on another's cluster has none to delete."""
        lifetimes = []
        if self._is_job:
            lifetimes += [DEADLINE] if self.spec.get("clusterSelector") else [DEADLINE, SHUTDOWN, TTL]
        if self.container.get("enableInTreeAutoscaling"):
            lifetimes.append(IDLE)
        return super().settings_in(plan) | {key: plan.settings[key] for key in lifetimes if key in plan.settings}

    def can_have_queue(self) -> bool:
        """Leave out a RayCronJob, and a job on another's cluster, whose quota that cluster holds."""
        return self.document["kind"] != "RayCronJob" and not self.spec.get("clusterSelector")

    def hold_for_kueue(self, cause: Cause) -> None:
        """Suspend the resource. Kueue needs a job that deletes its cluster, and autoscales only an elastic workload."""
        if self._is_job and self.get(SHUTDOWN) is None and not self.spec.get("deletionStrategy"):
            self.set(SHUTDOWN, True, cause)
        obstacles = []
        if self._is_job and not self.get(SHUTDOWN):
            fix = "Remove its deletionStrategy." if self.spec.get("deletionStrategy") else "Set that."
            obstacles.append(f"Kueue needs a job with shutdownAfterJobFinishes: true. {fix}")
        if self.container.get("enableInTreeAutoscaling") and not kueue.is_elastic(self.document):
            fix = f'Turn autoscaling off, or add the annotation {kueue.ELASTIC}: "true".'
            obstacles.append(f"Kueue lets only an elastic workload autoscale. {fix}")
        self.problems += (Note(f"{cause} puts it in queue {self.get(QUEUE)}, but {why}", cause) for why in obstacles)
        self.set(CLUSTER_SUSPEND if self.document["kind"] == "RayService" else SUSPEND, True, cause)

    def make_valid(self) -> None:
        """A TTL and a suspension need shutdownAfterJobFinishes, which some deletion strategies rule out."""
        if not self._is_job:
            return
        strategy = map_at(self.spec, "deletionStrategy")
        endings = (text_at(strategy, ending, "policy") for ending in ("onSuccess", "onFailure"))
        if strategy.get("deletionRules"):
            self._give_way([SHUTDOWN, TTL], "the job has deletionRules")
        elif "DeleteNone" in endings:
            self._give_way([SHUTDOWN, TTL], "the job's deletionStrategy has the policy DeleteNone")
        elif self.get(TTL) and self.get(SHUTDOWN) is None and (cause := self.cause_of(TTL)):
            self.set(SHUTDOWN, True, cause)
        if not self.get(SHUTDOWN) and self.get(TTL):
            self._give_way([TTL], "the job has shutdownAfterJobFinishes: false")
        if self.get(SHUTDOWN) is False and (self.get(TTL) or self.get(SUSPEND) or self.get(QUEUE)):
            self._give_way([SHUTDOWN], "a job with a TTL, a queue or a suspension must delete its cluster")

    def deadline(self) -> int | None:
        seconds = self.get(DEADLINE) if self._is_job else 0
        return seconds if isinstance(seconds, int) else None

    def _give_way(self, weaker: list[Field], reason: str) -> None:
        changes = [change for field in weaker for change in self.changes_to(field)]
        self.warnings += (Note(f"{change.cause} is not applied, as {reason}.", change.cause) for change in changes)
        self.take_back(changes)
