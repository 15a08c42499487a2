apiVersion: v1
kind: Pod
metadata:
  name: trainer
  labels:
    ray.io/node-type: worker
  annotations:
    raypolicy.dev/accelerator: A100:2
spec:
  containers:
    - name: ray
      image: rayproject/ray:2.52.0
      resources:
        requests:
          memory: 64Gi
