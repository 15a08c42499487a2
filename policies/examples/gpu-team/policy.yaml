# yaml-language-server: $schema=../../schema.json
# All that a GPU team's pods need. Each of its namespaces has an account of its own name, the claim hf-cache, and the
# Secrets hf and registry.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: gpu-team
spec:
  match:
    namespaces: ["vision-*"]
  all:
    defaults:
      serviceAccount: ${namespace}
      imagePullSecrets: [{name: registry}]
      limitRatio: {memory: 1}
    overrides:
      labels: {cost-center: "${namespace}"}
  head:
    overrides:
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
  worker:
    when:
      - accelerators: {min: 1}
        defaults:
          runtimeClassName: nvidia
          perAccelerator: {cpu: 12, memory: 96Gi}
          shm: 40%
          env: {HF_HOME: /hf, HF_TOKEN: {secretKeyRef: {name: hf, key: token}}}
          volumes: {/hf: {persistentVolumeClaim: {claimName: hf-cache}, readOnly: true}}
      - accelerators: {min: 8}
        defaults:
          devices: {vpc.amazonaws.com/efa: 4}
  submitter:
    defaults:
      cpu: 1
      serviceAccount: ${namespace}
      imagePullSecrets: [{name: registry}]
      nodeSelector: {pool: system}
    overrides:
      labels: {cost-center: "${namespace}"}
