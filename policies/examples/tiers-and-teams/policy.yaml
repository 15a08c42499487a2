# yaml-language-server: $schema=../../schema.json
# Caps by a namespace's tier, an account from its team label, and defaults that one team keeps for itself.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: teams
spec:
  match:
    namespaceSelector:
      matchExpressions: [{key: team, operator: Exists}]
  allowTeamPolicies: true
  all:
    defaults:
      serviceAccount: ray-${namespace.labels.team}
  worker:
    defaults: {shm: 8Gi}
    allow:
      max: {accelerators: 8}
---
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: below-gold
spec:
  match:
    namespaceSelector:
      # A namespace with no tier is capped too.
      matchExpressions: [{key: tier, operator: NotIn, values: [gold]}]
  worker:
    allow:
      max: {accelerators: 2}
---
apiVersion: raypolicy.dev/v1
kind: RayTeamPolicy
metadata:
  name: more-shm
  namespace: vision
spec:
  worker:
    defaults: {shm: 16Gi}
