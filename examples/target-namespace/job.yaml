# raypolicy mutate job.yaml --policies policies | kubectl apply -f -
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: finetune
  namespace: research
  annotations:
    raypolicy.dev/namespace: research-gpu
    raypolicy.dev/service-account: ray-trainer
    raypolicy.dev/gpu-memory: 40GB
spec:
  entrypoint: python finetune.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.52.0
              resources:
                requests: {cpu: 2, memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: ray
                image: rayproject/ray:2.52.0
                resources:
                  requests: {cpu: 8, memory: 64Gi}
