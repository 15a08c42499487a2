apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata: {name: a-job-is-queued-and-ends}
spec:
  manifest: job.yaml
  namespace: research
  expect:
    workload:
      labels.kueue.x-k8s.io/queue-name: research
      suspend: true
      shutdownAfterJobFinishes: true
      ttlSecondsAfterFinished: 600
      activeDeadlineSeconds: 86400
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata: {name: the-groups-maximum-counts}
spec:
  manifest: job.yaml
  annotations: {raypolicy.dev/worker.accelerator: "16"}
  expect:
    refused: 4 x 16 (group gpu)
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata: {name: only-some-queues}
spec:
  manifest: job.yaml
  annotations: {raypolicy.dev/queue: urgent}
  expect:
    refused: queue urgent is not allowed
