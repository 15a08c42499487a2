{{- if .Values.enabled }}
{{- $podAsks := include "raypolicy.cel.asks" "object" }}
{{- $resourceAsks := printf "%s ||\n(request.operation == 'UPDATE' && %s)" (include "raypolicy.cel.resourceAsks" "object") (include "raypolicy.cel.resourceAsks" "oldObject") }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "raypolicy.name" . }}
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
  annotations:
    raypolicy.dev/policy-configmap: {{ .Release.Namespace }}/{{ include "raypolicy.configMap" . }}
    {{- include "raypolicy.injectCA" . | nindent 4 }}
webhooks:
  {{- range $subject := list "pods" "resources" }}
  {{- /* When all fail closed there is nothing to tell apart, and each match condition costs the API server time. */}}
  {{- range $audience := ternary (list "all") (list "opted-in" "other") $.Values.failClosed }}
  {{- $optedIn := eq $audience "opted-in" }}
  - name: {{ $audience }}-{{ $subject }}.raypolicy.dev
    {{- include "raypolicy.call" (list $ "/mutate") | nindent 4 }}
    failurePolicy: {{ eq $audience "other" | ternary "Ignore" "Fail" }}
    reinvocationPolicy: IfNeeded
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list "kube-system" $.Release.Namespace) $.Values.excludeNamespaces | uniq | toJson }}
    {{- if eq $subject "pods" }}
    objectSelector:
      matchExpressions:
        - key: ray.io/node-type
          operator: In
          values: [head, worker]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    {{- if ne $audience "all" }}
    matchConditions:
    {{- end }}
    {{- else }}
    rules:
      - apiGroups: [ray.io]
        apiVersions: [v1]
        resources: [rayclusters, rayjobs, rayservices, raycronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: touches-a-template-or-our-annotations
        expression: |-
          {{- include "raypolicy.cel.concernsUs" $ | nindent 10 }}
    {{- end }}
      {{- if ne $audience "all" }}
      - name: {{ $audience }}
        expression: |-
          {{- printf "%s(%s)" (ternary "" "!" $optedIn) (ternary $podAsks $resourceAsks (eq $subject "pods")) | nindent 10 }}
      {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "raypolicy.name" . }}
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
  {{- with include "raypolicy.injectCA" . }}
  annotations:
    {{ . }}
  {{- end }}
webhooks:
  - name: policies.raypolicy.dev
    {{- include "raypolicy.call" (list . "/validate") | nindent 4 }}
    # A policy must be mendable while the server is down.
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: is-the-policy-configmap
        expression: request.name == '{{ include "raypolicy.configMap" . }}'
{{- end }}
