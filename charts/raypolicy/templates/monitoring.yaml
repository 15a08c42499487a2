{{- $name := include "raypolicy.name" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "raypolicy.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      tlsConfig:
        serverName: {{ $name }}.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ include "raypolicy.secret" . }}, key: ca.crt}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- $ours := printf "namespace=%q, job=%q" .Release.Namespace $name }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: raypolicy
      rules:
        - alert: RaypolicyDown
          expr: absent(up{ {{ $ours }} } == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica answers. Ray objects that opted in are refused.
        - alert: RaypolicyInternalErrors
          expr: sum(increase(raypolicy_review_duration_seconds_count{ {{ $ours }}, result="error" }[10m])) > 0
          labels: {severity: critical}
          annotations:
            summary: Reviews are refused for an internal error. The log has each one's stack.
        - alert: RaypolicyPoliciesBroken
          expr: max(raypolicy_policy_stale{ {{ $ours }} }) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A policy does not load. If it is a file, older ones serve and a replica that restarts will not start.
        - alert: RaypolicyNotWatching
          expr: max(raypolicy_cluster_state_age_seconds{ {{ $ours }} }) > 120
          labels: {severity: warning}
          annotations:
            summary: A replica has not heard from the API server for two minutes, and serves what it last read.
        - alert: RaypolicyCertificateExpiring
          expr: min(raypolicy_certificate_expiry_timestamp_seconds{ {{ $ours }} }) - time() < 14 * 86400
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The certificate ends within 14 days and has not been renewed.
        - alert: RaypolicySlow
          expr: >-
            histogram_quantile(0.99, sum by (le) (rate(raypolicy_review_duration_seconds_bucket{ {{ $ours }} }[10m]))) > 0.5
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: One review in a hundred takes over half a second.
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  raypolicy.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
