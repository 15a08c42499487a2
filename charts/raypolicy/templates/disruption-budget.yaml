apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "raypolicy.selector" . | nindent 6 }}
