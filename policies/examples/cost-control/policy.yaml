# yaml-language-server: $schema=../../schema.json
# Every workload waits in a queue, has a ceiling, and gives its GPUs back.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: cost-control
spec:
  workload:
    defaults:
      queue: "${namespace}"
      idleTimeoutSeconds: 300
    overrides:
      labels: {cost-center: "${namespace}"}
    allow:
      queues: ["${namespace}", "batch-*"]
      max: {accelerators: 32, cpu: 512, pods: 64}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: job-lifetimes
spec:
  match: {kinds: [RayJob]}
  workload:
    defaults: {ttlSecondsAfterFinished: 600, activeDeadlineSeconds: 86400}
    allow: {max: {activeDeadlineSeconds: 604800}}
