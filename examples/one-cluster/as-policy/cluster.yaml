# raypolicy explain cluster.yaml --policies policies
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: training
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.52.0
  workerGroupSpecs:
    - groupName: cpu
      replicas: 2
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.52.0
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.52.0
