# Uses every setting. It must accept any of KubeRay's samples.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata: {name: everything}
spec:
  priority: 1
  match:
    excludeNamespaces: [kube-system]
    podSelector: {matchExpressions: [{key: ray.io/node-type, operator: Exists}]}
  allowTargetNamespaces: [elsewhere]
  all:
    defaults:
      cpu: 2
      memory: 4Gi
      ephemeralStorage: [1Gi, 2Gi]
      shm: 40%
      hideGpus: true
      tolerations: [{key: spot, operator: Exists}]
    overrides:
      serviceAccount: ray
      priorityClassName: ray
      nodeSelector: {pool: ray}
      limitRatio: {cpu: 1.5, memory: 1.25, ephemeralStorage: none}
    allow:
      serviceAccounts: [ray]
  head:
    overrides: {cpu: 3, accelerator: none}
  worker:
    defaults: {accelerator: "2", gpuMemory: 40GB, partition: none}
    allow:
      accelerators: [L4, A100, H100, v4, v6e]
      max: {cpu: 256, memory: 1Ti, ephemeralStorage: 1Ti, shm: 1Ti, accelerators: 8}
  groups:
    "small-*":
      overrides: {accelerator: A100, partition: 1g.5gb, memory: 3Gi}
---
apiVersion: raypolicy.dev/v1
kind: AcceleratorCatalog
metadata: {name: cluster}
spec:
  platform: gke
  tolerations: [{key: dedicated, value: ml, effect: NoSchedule}]
