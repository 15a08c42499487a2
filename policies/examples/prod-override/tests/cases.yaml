apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: prod-has-its-own-account
spec:
  manifest: ../../cluster.yaml
  namespace: prod
  annotations: {raypolicy.dev/service-account: ray-reader}
  expect:
    worker: {serviceAccountName: ray-prod, priorityClassName: production, limits.cpu: 8, limits.memory: 32Gi}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: elsewhere-the-baseline-holds
spec:
  manifest: ../../cluster.yaml
  namespace: dev
  expect:
    worker: {serviceAccountName: null, limits.memory: 48Gi}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicyTest
metadata:
  name: the-prod-account-is-refused-elsewhere
spec:
  manifest: ../../cluster.yaml
  namespace: dev
  annotations: {raypolicy.dev/service-account: ray-prod}
  expect:
    refused: "Choose from: ray-reader"
