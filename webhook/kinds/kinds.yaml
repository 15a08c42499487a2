# The bundled workload families and their kinds. `make schemas` makes the chart's match conditions from this file.
# docs/architecture.md explains the keys under "Add a family", and docs/reference/kinds.md those of a kind with no family.
---
apiVersion: raypolicy.dev/v1
kind: WorkloadFamily
metadata: {name: ray}
spec:
  title: Ray
  default: true
  matchKinds: [RayCluster, RayJob, RayService, RayCronJob, Pod]
  admitsWorkloads: true
  reads:
    annotations: [ray.io/ippr, ray.io/overwrite-container-cmd]
    cluster: [enableInTreeAutoscaling, autoscalerOptions, tlsOptions]
    group: [groupName, labels, rayStartParams, resources, numOfHosts, maxReplicas]
    scaling: {counts: [replicas, minReplicas], maximum: maxReplicas, autoscales: enableInTreeAutoscaling}
  podLabels:
    role: ray.io/node-type
    roles: {head: head, worker: worker}
    group: ray.io/group
    # The cluster of a job or a service gets a random suffix, so there only the label's presence is right.
    workload: ray.io/cluster
    indexes: [ray.io/worker-group-replica-index, ray.io/worker-group-replica-name, ray.io/replica-host-index]
  operator:
    name: kuberay-operator
    title: KubeRay operator
    shortTitle: KubeRay
    refusalReasons: [FailedToCreateRayCluster, FailedToCreateHeadPod, FailedToCreateWorkerPod]
    shmVolume: shared-mem
    containers: [wait-gcs-ready, ray-job-submitter, ray-history-collector]
  fields:
    # Older KubeRay requires rayStartParams, even if empty.
    rayStartParams: {in: group, type: map, required: true}
    groupResources: {in: group, path: resources, type: map}
    groupLabels: {in: group, path: labels, type: map}
    shutdownAfterJobFinishes: {in: spec, type: number}
    ttlSecondsAfterFinished: {in: spec, type: number}
    activeDeadlineSeconds: {in: spec, type: number}
    idleTimeoutSeconds: {in: cluster, path: autoscalerOptions.idleTimeoutSeconds, type: number}
    suspend: {in: spec, type: number}
    clusterSuspend: {in: cluster, path: suspend, type: flag}
  reserved:
    env:
      KubeRay: [
        KUBERAY_*, FQ_RAY_IP, RAY_IP, RAY_ADDRESS, RAY_PORT, RAY_CLUSTER_NAME, RAY_CLUSTER_NAMESPACE, RAY_CLOUD_INSTANCE_ID,
        RAY_NODE_TYPE_NAME, RAY_DASHBOARD_ADDRESS, RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, RAY_JOB_SUBMISSION_ID,
        RAY_USAGE_STATS_KUBERAY_IN_USE, RAY_USAGE_STATS_EXTRA_TAGS, RAY_REDIS_ADDRESS, REDIS_PASSWORD, REDIS_USERNAME,
        RAY_external_storage_namespace, RAY_enable_autoscaler_v2, RAY_AUTH_MODE, RAY_AUTH_TOKEN]
      "raypolicy, from the pod's size": [RAY_OVERRIDE_RESOURCES]
      "raypolicy, from the accelerator": [RAY_OVERRIDE_LABELS]
    keys:
      Ray: [ray.io/]
      KubeRay: [app.kubernetes.io/name, app.kubernetes.io/created-by]
    # KubeRay 1.8 derives these from a cluster's options. A released policy may set them, so they get only a warning.
    derivedEnv:
      gcsFaultToleranceOptions: [RAY_gcs_storage, RAY_gcs_storage_path]
      authOptions: [RAY_ENABLE_K8S_TOKEN_AUTH]
    parameters: [num-cpus, num-gpus, memory, object-store-memory, resources, labels, address, head, block, plasma-directory]
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: raycluster}
spec:
  family: ray
  resource: {apiVersion: ray.io/v1, kind: RayCluster, plural: rayclusters}
  cluster: spec
  groups:
    - {at: headGroupSpec, role: head, name: headgroup, template: template}
    - {each: workerGroupSpecs, nameAt: groupName, template: template}
  madeByOperator: true
  ownSettings: [queue, queuePriority, idleTimeoutSeconds]
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: rayjob}
spec:
  family: ray
  resource: {apiVersion: ray.io/v1, kind: RayJob, plural: rayjobs}
  starter: spec.submitterPodTemplate
  reads: [
    spec.submissionMode, spec.activeDeadlineSeconds, spec.ttlSecondsAfterFinished, spec.shutdownAfterJobFinishes,
    spec.deletionStrategy]
  ownSettings: [
    queue, queuePriority, idleTimeoutSeconds, activeDeadlineSeconds, ttlSecondsAfterFinished, shutdownAfterJobFinishes]
  cluster: spec.rayClusterSpec
  groups:
    - {at: headGroupSpec, role: head, name: headgroup, template: template}
    - {each: workerGroupSpecs, nameAt: groupName, template: template}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: rayservice}
spec:
  family: ray
  resource: {apiVersion: ray.io/v1, kind: RayService, plural: rayservices}
  readsIfHolding: {spec.serveConfigV2: accelerator}
  ownSettings: [queue, queuePriority, idleTimeoutSeconds]
  cluster: spec.rayClusterConfig
  groups:
    - {at: headGroupSpec, role: head, name: headgroup, template: template}
    - {each: workerGroupSpecs, nameAt: groupName, template: template}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: raycronjob}
spec:
  family: ray
  resource: {apiVersion: ray.io/v1, kind: RayCronJob, plural: raycronjobs}
  # From KubeRay 1.8 on, the template has a spec of its own.
  laterAt: {spec.jobTemplate: spec.jobTemplate.spec}
  starter: spec.jobTemplate.submitterPodTemplate
  reads: [spec.jobTemplate.submissionMode]
  passesOn: spec.jobTemplate
  ownSettings: [idleTimeoutSeconds]
  cluster: spec.jobTemplate.rayClusterSpec
  groups:
    - {at: headGroupSpec, role: head, name: headgroup, template: template}
    - {each: workerGroupSpecs, nameAt: groupName, template: template}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadFamily
metadata: {name: pytorch}
spec:
  title: PyTorch
  container: pytorch
  admitsWorkloads: true
  podLabels:
    role: training.kubeflow.org/operator-name
    roles: {pytorchjob-controller: worker}
    group: training.kubeflow.org/replica-type
    workload: training.kubeflow.org/job-name
  operator:
    name: training-operator
    title: training operator
    refusalReasons: [FailedCreatePod]
    lacksShm: true
    containers: [init-pytorch]
  fields:
    runPolicy: {in: spec, type: map}
  reserved:
    env:
      the training operator: [MASTER_ADDR, MASTER_PORT, WORLD_SIZE, RANK, PET_NPROC_PER_NODE, PET_NNODES, PET_NODE_RANK]
    keys:
      the training operator: [training.kubeflow.org/]
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: pytorchjob}
spec:
  family: pytorch
  resource: {apiVersion: kubeflow.org/v1, kind: PyTorchJob, plural: pytorchjobs}
  groups:
    - each: spec.pytorchReplicaSpecs
      template: template
      count: [replicas]
      growsTo: {worker: [spec.elasticPolicy.minReplicas, spec.elasticPolicy.maxReplicas]}
  scale: spec.pytorchReplicaSpecs.Worker.replicas
  suspend: spec.runPolicy.suspend
  lifetimes:
    activeDeadlineSeconds: spec.runPolicy.activeDeadlineSeconds
    ttlSecondsAfterFinished: spec.runPolicy.ttlSecondsAfterFinished
  status:
    running: Running
    finished: [Succeeded, Failed]
    completed: {each: status.replicaStatuses, count: succeeded}
  types: {spec.elasticPolicy.nProcPerNode: count, spec.nprocPerNode: text}
  # The operator counts a terminating pod as failed, and these policies do not forgive every failure.
  failsOnRequeue: {restartPolicy: [Never, ExitCode]}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadFamily
metadata: {name: tensorflow}
spec:
  title: TensorFlow
  container: tensorflow
  cpuGroups: [ps]
  admitsWorkloads: true
  podLabels:
    role: training.kubeflow.org/operator-name
    roles: {tfjob-controller: worker}
    group: training.kubeflow.org/replica-type
    workload: training.kubeflow.org/job-name
  operator:
    name: training-operator
    title: training operator
    refusalReasons: [FailedCreatePod]
    lacksShm: true
  fields:
    runPolicy: {in: spec, type: map}
  reserved:
    env:
      the training operator: [TF_CONFIG]
    keys:
      the training operator: [training.kubeflow.org/]
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: tfjob}
spec:
  family: tensorflow
  resource: {apiVersion: kubeflow.org/v1, kind: TFJob, plural: tfjobs}
  groups:
    - {each: spec.tfReplicaSpecs, template: template, count: [replicas]}
  suspend: spec.runPolicy.suspend
  lifetimes:
    activeDeadlineSeconds: spec.runPolicy.activeDeadlineSeconds
    ttlSecondsAfterFinished: spec.runPolicy.ttlSecondsAfterFinished
  status:
    running: Running
    finished: [Succeeded, Failed]
    completed: {each: status.replicaStatuses, count: succeeded}
  # The operator counts a terminating pod as failed, which ends a TFJob whatever the restartPolicy.
  failsOnRequeue: true
---
apiVersion: raypolicy.dev/v1
kind: WorkloadFamily
metadata: {name: dask}
spec:
  title: Dask
  matchKinds: [Dask]
  podLabels:
    role: dask.org/component
    roles: {scheduler: head, worker: worker}
    group: dask.org/workergroup-name
    workload: dask.org/cluster-name
  operator: {copiesAnnotations: true, selectsByLabels: true}
  reserved:
    env:
      the Dask operator: [DASK_WORKER_NAME, DASK_SCHEDULER_ADDRESS]
    keys:
      the Dask operator: [dask.org/]
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: daskcluster}
spec:
  family: dask
  resource: {apiVersion: kubernetes.dask.org/v1, kind: DaskCluster, plural: daskclusters}
  groups:
    - {at: spec.scheduler, role: head, count: [replicas]}
    - {at: spec.worker, count: [replicas]}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: daskworkergroup}
spec:
  family: dask
  resource: {apiVersion: kubernetes.dask.org/v1, kind: DaskWorkerGroup, plural: daskworkergroups}
  groups:
    - {at: spec.worker, count: [replicas]}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: daskjob}
spec:
  family: dask
  resource: {apiVersion: kubernetes.dask.org/v1, kind: DaskJob, plural: daskjobs}
  groups:
    - {at: spec.cluster.spec.scheduler, role: head, count: [replicas]}
    - {at: spec.cluster.spec.worker, count: [replicas]}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadFamily
metadata: {name: spark}
spec:
  title: Spark
  matchKinds: [Spark]
  namespaceSetting: spark.kubernetes.namespace
  podLabels:
    role: spark-role
    roles: {driver: head, executor: worker}
    group: spark-role
    workload: spark-app-selector
  reserved:
    env:
      Spark: [
        SPARK_DRIVER_BIND_ADDRESS, SPARK_EXECUTOR_ID, SPARK_APPLICATION_ID, SPARK_DRIVER_URL, SPARK_EXECUTOR_CORES,
        SPARK_EXECUTOR_MEMORY]
    keys:
      Spark: [spark-role, spark-app-selector, spark-exec-id]
---
apiVersion: raypolicy.dev/v1
kind: WorkloadFamily
metadata: {name: plainpod}
spec:
  title: PlainPod
  matchKinds: [PlainPod]
  operator: {lacksShm: true}
  fields:
    # Any general kind lends its `processes` to a group under this name.
    processesPerPod: {in: group, type: number}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: job}
spec:
  resource: {apiVersion: batch/v1, kind: Job, plural: jobs}
  groups:
    - {name: main, template: spec.template, count: [spec.parallelism], atMost: [spec.completions]}
  podLabels: {workload: batch.kubernetes.io/job-name}
  edits: never
  suspend: spec.suspend
  lifetimes: {activeDeadlineSeconds: spec.activeDeadlineSeconds, ttlSecondsAfterFinished: spec.ttlSecondsAfterFinished}
  status: {finished: [Complete, Failed], succeeded: status.succeeded}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: deployment}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, plural: deployments}
  groups:
    - {name: main, template: spec.template, count: [spec.replicas]}
  selector: spec.selector
  edits: rolls
  scale: spec.replicas
  queuesPods:
    labels: {kueue.x-k8s.io/managed: "true"}
    annotations: {kueue.x-k8s.io/pod-suspending-parent: deployment}
    copies: [kueue.x-k8s.io/queue-name, kueue.x-k8s.io/priority-class]
  status: {running: Available, refused: ReplicaFailure}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: statefulset}
spec:
  resource: {apiVersion: apps/v1, kind: StatefulSet, plural: statefulsets}
  groups:
    - {name: main, template: spec.template, count: [spec.replicas]}
  selector: spec.selector
  edits: rolls
  scale: spec.replicas
  queuesPods:
    annotations: {kueue.x-k8s.io/pod-suspending-parent: statefulset}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: jobset}
spec:
  resource: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, plural: jobsets}
  groups:
    - each: spec.replicatedJobs
      template: template.spec.template
      count: [replicas, template.spec.parallelism]
      atMost: [replicas, template.spec.completions]
  podLabels: {workload: jobset.sigs.k8s.io/jobset-name, group: jobset.sigs.k8s.io/replicatedjob-name}
  edits: never
  suspend: spec.suspend
  lifetimes: {ttlSecondsAfterFinished: spec.ttlSecondsAfterFinished}
  status: {finished: [Completed, Failed]}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: leaderworkerset}
spec:
  resource: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, plural: leaderworkersets}
  groups:
    - {name: leader, template: spec.leaderWorkerTemplate.leaderTemplate, count: [spec.replicas]}
    - name: worker
      template: spec.leaderWorkerTemplate.workerTemplate
      count: [spec.replicas, spec.leaderWorkerTemplate.size]
      less: leader
  podLabels: {workload: leaderworkerset.sigs.k8s.io/name}
  nodes: spec.leaderWorkerTemplate.size
  edits: rolls
  scale: spec.replicas
  queuesPods:
    annotations:
      kueue.x-k8s.io/pod-suspending-parent: leaderworkerset.x-k8s.io/leaderworkerset
      kueue.x-k8s.io/pod-group-serving: "true"
    copies: [kueue.x-k8s.io/priority-class]
    followsLeader: worker
  status: {running: Available}
---
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: mpijob}
spec:
  resource: {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, plural: mpijobs}
  groups:
    - each: spec.mpiReplicaSpecs
      template: template
      count: [replicas]
      roles: {launcher: head}
      allWorkersIf: spec.runLauncherAsWorker
  podLabels: {workload: training.kubeflow.org/job-name, group: training.kubeflow.org/job-role}
  processes: {at: spec.slotsPerWorker, unset: 1}
  suspend: spec.runPolicy.suspend
  lifetimes:
    activeDeadlineSeconds: spec.runPolicy.activeDeadlineSeconds
    ttlSecondsAfterFinished: spec.runPolicy.ttlSecondsAfterFinished
  status: {running: Running, finished: [Succeeded, Failed]}
---
# Its templates are in its runtime. families/general/trainjob.py reads them.
apiVersion: raypolicy.dev/v1
kind: WorkloadKind
metadata: {name: trainjob}
spec:
  resource: {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, plural: trainjobs}
  groups:
    - {name: node, template: spec.trainer, count: [spec.trainer.numNodes], roles: {launcher: head}}
  reads: [spec.runtimePatches]
  podLabels: {workload: jobset.sigs.k8s.io/jobset-name, group: jobset.sigs.k8s.io/replicatedjob-name}
  processes: {at: spec.trainer.numProcPerNode}
  edits: never
  suspend: spec.suspend
  lifetimes: {activeDeadlineSeconds: spec.activeDeadlineSeconds}
  status: {finished: [Complete, Failed]}
