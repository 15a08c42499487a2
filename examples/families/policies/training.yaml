# yaml-language-server: $schema=../../../policies/schema.json
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata: {name: training}
spec:
  match: {kinds: [RayCluster, RayJob, RayService, RayCronJob, Pod, PyTorchJob, TFJob]}
  worker:
    defaults: {perAccelerator: {cpu: 12, memory: 96Gi}}
    allow: {max: {accelerators: 8}}
