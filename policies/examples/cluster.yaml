# The workload that the examples' test cases share. Its workers are sized, its head is not.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: sample
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.52.0
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.52.0
              resources:
                requests: {cpu: 8, memory: 32Gi}
