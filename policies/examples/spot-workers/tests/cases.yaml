apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: heads-on-demand-and-workers-on-spot
spec:
  manifest: ../../cluster.yaml
  expect:
    head:
      nodeSelector.karpenter.sh/capacity-type: on-demand
      tolerations: []
    worker:
      nodeSelector.karpenter.sh/capacity-type: spot
      tolerations: [{key: spot}]
