# One template for every role, as Flyte builds a cluster. Scoped annotations tell the roles apart.
# It needs only the bundled policy: raypolicy explain cluster.yaml
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: training
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams: {}
    template: &shared
      metadata:
        annotations:
          raypolicy.dev/head.cpu: "4"
          raypolicy.dev/head.memory: 64Gi
          raypolicy.dev/group.cpu.cpu: "64"
          raypolicy.dev/group.cpu.memory: 256Gi
          raypolicy.dev/group.gpu.cpu: "60"
          raypolicy.dev/group.gpu.memory: 480Gi
          raypolicy.dev/group.gpu.accelerator: A100:2
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.52.0
  workerGroupSpecs:
    - groupName: cpu
      replicas: 2
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template: *shared
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template: *shared
