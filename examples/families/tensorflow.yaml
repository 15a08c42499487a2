apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: ranking
  annotations:
    raypolicy.dev/group.worker.accelerator: "L4:1"
    raypolicy.dev/group.ps.memory: 64Gi
spec:
  tfReplicaSpecs:
    PS:
      replicas: 2
      template: &pod {spec: {containers: [{name: tensorflow, image: tensorflow/tensorflow, command: [python, train.py]}]}}
    Worker: {replicas: 4, template: *pod}
