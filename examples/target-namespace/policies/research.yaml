# yaml-language-server: $schema=../../../policies/schema.json
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: research
spec:
  match:
    namespaces: [research]
  allowTargetNamespaces: [research-gpu]
---
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: research-gpu
spec:
  match:
    namespaces: [research-gpu]
  all:
    allow:
      serviceAccounts: [ray-trainer]
