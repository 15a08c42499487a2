# yaml-language-server: $schema=../../schema.json
# Every matching bound holds, whatever the priority. So a team gets a higher cap by being excluded from the company's.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: company-cap
spec:
  match:
    excludeNamespaces: [foundation-models]
  worker:
    allow:
      max: {cpu: 32, accelerators: 2}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: foundation-models-cap
spec:
  match:
    namespaces: [foundation-models]
  worker:
    allow:
      max: {cpu: 192, accelerators: 8}
