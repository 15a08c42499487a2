apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: sizes-are-filled-in
spec:
  manifest: ../../cluster.yaml
  expect:
    head: {requests.cpu: 2, limits.memory: 8Gi, shm: 4Gi, env.NVIDIA_VISIBLE_DEVICES: void}
    worker: {requests.cpu: 8, limits.cpu: null, limits.memory: 32Gi}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: gpu-memory-picks-among-allowed-models
spec:
  manifest: ../../cluster.yaml
  annotations: {raypolicy.dev/gpu-memory: 20GB}
  expect:
    head: {models: []}
    worker: {models: [L4, A100], limits.nvidia.com/gpu: 1}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: h100-is-refused
spec:
  manifest: ../../cluster.yaml
  annotations: {raypolicy.dev/accelerator: H100}
  expect:
    refused: H100 is not allowed by policy baseline
