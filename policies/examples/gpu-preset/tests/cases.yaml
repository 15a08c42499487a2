apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: the-preset-beats-the-pod-spec
spec:
  manifest: ../../cluster.yaml
  annotations: {raypolicy.dev/policy: gpu-large}
  expect:
    worker: {requests.cpu: 48, limits.memory: 340Gi, shm: 136Gi, models: [A100-80G], limits.nvidia.com/gpu: 4}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: an-annotation-beats-the-preset
spec:
  manifest: ../../cluster.yaml
  annotations: {raypolicy.dev/policy: gpu-large, raypolicy.dev/accelerator: H100}
  expect:
    worker: {models: [H100], limits.nvidia.com/gpu: 4}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: without-its-name-nothing-changes
spec:
  manifest: ../../cluster.yaml
  expect:
    unchanged: true
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: a-misspelt-name-is-refused
spec:
  manifest: ../../cluster.yaml
  annotations: {raypolicy.dev/policy: gpu-larg}
  expect:
    refused: Did you mean gpu-large?
