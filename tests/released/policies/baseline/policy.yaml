# yaml-language-server: $schema=../../schema.json
# A company baseline: sensible sizes, no GPU on a head, and caps for everyone.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: baseline
spec:
  all:
    defaults:
      limitRatio: {memory: 1}
      shm: 50%
      hideGpus: true
  head:
    defaults: {cpu: 2, memory: 8Gi}
    overrides: {accelerator: none}
  worker:
    allow:
      accelerators: [L4, A100]
      max: {cpu: 64, memory: 512Gi, accelerators: 8}
---
apiVersion: raypolicy.dev/v1
kind: AcceleratorCatalog
metadata:
  name: cluster
spec:
  platform: gke
  available: [L4, A100, H100]
