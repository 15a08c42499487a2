# With an annotation such as `raypolicy.dev/accelerator: A100:2`, this makes the five edits that the peers make.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata: {name: bench}
spec:
  all:
    defaults:
      limitRatio: {memory: 1}
      shm: 2Gi
