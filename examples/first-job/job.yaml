# examples/first-job/job.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: train
  annotations: {raypolicy.dev/worker.accelerator: "A100:2"}
spec:
  entrypoint: python train.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template: &pod {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
    workerGroupSpecs: [{groupName: gpu, replicas: 1, maxReplicas: 1, rayStartParams: {}, template: *pod}]
