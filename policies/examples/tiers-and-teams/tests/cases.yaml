apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata: {name: a-gold-team-gets-its-account-and-its-own-defaults}
spec:
  manifest: ../../cluster.yaml
  namespace: vision
  namespaceLabels: {team: vision, tier: gold}
  annotations: {raypolicy.dev/accelerator: "A100:8"}
  expect:
    worker: {serviceAccountName: ray-vision, shm: 16Gi, limits.nvidia.com/gpu: 8}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata: {name: a-namespace-with-no-tier-is-capped}
spec:
  manifest: ../../cluster.yaml
  namespace: speech
  namespaceLabels: {team: speech}
  annotations: {raypolicy.dev/accelerator: "A100:8"}
  expect:
    refused: Ask for at most 2
