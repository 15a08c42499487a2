# yaml-language-server: $schema=../../schema.json
# A preset that users ask for by name: raypolicy.dev/policy: gpu-large
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: gpu-large
spec:
  apply: byName
  worker:
    defaults:
      cpu: 48
      memory: 340Gi
      accelerator: A100-80G:4
      shm: 40%
      limitRatio: {memory: 1}
