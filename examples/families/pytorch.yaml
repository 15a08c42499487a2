apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: finetune
  annotations: {raypolicy.dev/worker.accelerator: "A100:2"}
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template: &pod {spec: {containers: [{name: pytorch, image: pytorch/pytorch, command: [torchrun, train.py]}]}}
    Worker: {replicas: 3, template: *pod}
