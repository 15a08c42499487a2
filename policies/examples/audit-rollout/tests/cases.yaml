apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: its-changes-are-only-reported
spec:
  manifest: ../../cluster.yaml
  expect:
    worker: {limits.memory: 32Gi, shm: null}
    audit: [by policy next-quarter (worker.defaults.shm)]
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: its-refusals-are-only-reported
spec:
  manifest: ../../cluster.yaml
  annotations: {raypolicy.dev/worker.cpu: "32"}
  expect:
    worker: {requests.cpu: 32}
    audit: [would refuse]
