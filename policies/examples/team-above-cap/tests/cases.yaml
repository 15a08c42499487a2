apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: the-team-gets-eight-gpus
spec:
  manifest: ../../cluster.yaml
  namespace: foundation-models
  annotations: {raypolicy.dev/accelerator: "H100:8"}
  expect:
    worker: {limits.nvidia.com/gpu: 8}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: others-do-not
spec:
  manifest: ../../cluster.yaml
  namespace: analytics
  annotations: {raypolicy.dev/accelerator: "H100:8"}
  expect:
    refused: [policy company-cap, Ask for at most 2]
