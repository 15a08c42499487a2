{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [raypolicy, raypolicy-relay]}
  policyTypes: [Ingress]
  ingress:
    {{- if not .Values.networkPolicy.from }}
    {{- fail "networkPolicy.enabled needs networkPolicy.from: the API server's addresses, and Prometheus if it scrapes" }}
    {{- end }}
    - from: {{ toJson .Values.networkPolicy.from }}
      ports: [{port: https}, {port: http}]
{{- end }}
