# yaml-language-server: $schema=../../../../policies/schema.json
# The platform team sizes each role, and the cluster beside this folder asks for nothing.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: sizes
spec:
  all:
    defaults:
      limitRatio: {memory: 1}
  head:
    defaults: {cpu: 4, memory: 64Gi}
  groups:
    cpu:
      defaults: {cpu: 64, memory: 256Gi}
    gpu:
      defaults: {cpu: 60, memory: 480Gi, accelerator: "A100:2"}
