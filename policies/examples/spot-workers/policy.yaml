# yaml-language-server: $schema=../../schema.json
# Losing the head loses the cluster, so it stays on on-demand nodes. Workers go to spot unless they say otherwise.
apiVersion: raypolicy.dev/v1
kind: RayPolicy
metadata:
  name: capacity
spec:
  head:
    overrides:
      nodeSelector: {karpenter.sh/capacity-type: on-demand}
  worker:
    defaults:
      nodeSelector: {karpenter.sh/capacity-type: spot}
      tolerations:
        - {key: spot, operator: Exists, effect: NoSchedule}
