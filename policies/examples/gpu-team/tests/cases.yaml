apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata: {name: a-whole-node}
spec:
  manifest: job.yaml
  namespace: vision-research
  annotations: {raypolicy.dev/accelerator: "A100:8"}
  expect:
    head:
      serviceAccountName: vision-research
      annotations.cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    worker:
      requests.cpu: 96
      limits.memory: 768Gi
      limits.vpc.amazonaws.com/efa: 4
      runtimeClassName: nvidia
      env.HF_HOME: /hf
      volumeMounts./hf: {readOnly: true}
      labels.cost-center: vision-research
    submitter: {requests.cpu: 1, serviceAccountName: vision-research, nodeSelector.pool: system}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata: {name: part-of-a-node-gets-no-efa}
spec:
  manifest: job.yaml
  namespace: vision-research
  annotations: {raypolicy.dev/accelerator: "A100:2"}
  expect:
    worker: {requests.cpu: 24, limits.vpc.amazonaws.com/efa: null}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata: {name: cpu-workers-get-nothing-from-when}
spec:
  manifest: job.yaml
  namespace: vision-research
  expect:
    worker: {requests.cpu: null, runtimeClassName: null, env.HF_HOME: null, labels.cost-center: vision-research}
