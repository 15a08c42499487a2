# In the shape that Flyte's Ray plugin gives a task with one GPU and no other size. It is not a recording.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: train}
spec:
  entrypoint: pyflyte-execute
  shutdownAfterJobFinishes: true
  submitterPodTemplate: &task
    metadata:
      labels: {project: vision, domain: development, execution-id: run}
    spec:
      restartPolicy: Never
      containers:
        - name: task
          image: task:1
          resources:
            requests: {cpu: 100m, memory: 500Mi, nvidia.com/gpu: "1"}
            limits: {cpu: 100m, memory: 500Mi, nvidia.com/gpu: "1"}
  rayClusterSpec:
    headGroupSpec: {rayStartParams: {}, template: *task}
    workerGroupSpecs: [{groupName: gpu, replicas: 2, minReplicas: 2, maxReplicas: 2, rayStartParams: {}, template: *task}]
