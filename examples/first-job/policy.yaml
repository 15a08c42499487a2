# examples/first-job/policy.yaml
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata: {name: gpus}
spec:
  worker:
    defaults: {perAccelerator: {cpu: 12}}
    allow: {max: {accelerators: 8}}
