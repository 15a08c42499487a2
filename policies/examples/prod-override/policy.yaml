# yaml-language-server: $schema=../../schema.json
# In prod, limits equal requests and every Ray pod runs under one account, whatever it asks for.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: baseline
spec:
  all:
    defaults:
      cpu: 2
      memory: 8Gi
      limitRatio: {memory: 1.5}
    allow:
      serviceAccounts: [ray-reader]
---
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: prod
spec:
  priority: 10
  match:
    namespaces: [prod]
  all:
    overrides:
      serviceAccount: ray-prod
      priorityClassName: production
      limitRatio: {cpu: 1, memory: 1}
