{{- if .Values.enabled }}
{{- $trusts := .Values.trustedOperators }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "raypolicy.name" . }}
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
  annotations:
    raypolicy.dev/policy-configmap: {{ .Release.Namespace }}/{{ include "raypolicy.configMap" . }}
    raypolicy.dev/workloads: {{ .Values.workloads }}
    raypolicy.dev/watch-cluster: {{ include "raypolicy.watches" . | default "false" | quote }}
    raypolicy.dev/relay: {{ include "raypolicy.relays" . | default "false" | quote }}
    raypolicy.dev/trusted-operators: {{ $trusts | default list | toJson | quote }}
    {{- include "raypolicy.webhookAnnotations" . | nindent 4 }}
webhooks:
  {{- range $subject := list "pods" "resources" }}
  {{- /* When all fail closed there is nothing to tell apart, and each match condition costs the API server time. */}}
  {{- $audiences := ternary (list "all") (list "opted-in" "other") $.Values.failClosed }}
  {{- /* A workload that Kueue cannot stop would keep others waiting for its quota, so that update fails open. */}}
  {{- if and $trusts (eq $subject "resources") }}{{ $audiences = append $audiences "stopped" }}{{ end }}
  {{- range $audience := $audiences }}
  - name: {{ $audience }}-{{ $subject }}.raypolicy.dev
    {{- include "raypolicy.call" (list $ "/mutate") | nindent 4 }}
    failurePolicy: {{ has $audience (list "other" "stopped") | ternary "Ignore" "Fail" }}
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
    {{- if or $trusts (ne $audience "all") }}
    matchConditions:
    {{- end }}
    {{- else }}
    rules:
      - apiGroups: [ray.io]
        apiVersions: [v1]
        resources: [rayclusters, rayjobs, rayservices, raycronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [workload.codeflare.dev]
        apiVersions: [v1beta2]
        resources: [appwrappers]
        operations: [CREATE]
        scope: Namespaced
    matchConditions:
      - name: touches-a-template-or-our-annotations
        expression: |-
          {{- include "raypolicy.cel.concernsUs" $ | nindent 10 }}
    {{- end }}
      {{- if has $audience (list "opted-in" "other") }}
      - name: {{ $audience }}
        expression: |-
          {{- printf "%s(%s)" (eq $audience "other" | ternary "!" "") (include "raypolicy.cel.optedIn" (list $ $subject)) | nindent 10 }}
      {{- end }}
      {{- if $trusts }}
      - name: not-made-from-an-admitted-template
        expression: |-
          {{- printf "!(%s)" (include "raypolicy.cel.trusted" (list $ $subject)) | nindent 10 }}
      {{- if eq $subject "resources" }}
      - name: {{ eq $audience "stopped" | ternary "" "not-" }}stopped-by-kueue
        expression: |-
          {{- printf "%s(%s)" (eq $audience "stopped" | ternary "" "!") (include "raypolicy.cel.kueueStops" $) | nindent 10 }}
      {{- end }}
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
  annotations:
    {{- include "raypolicy.webhookAnnotations" . | nindent 4 }}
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
  {{- if include "raypolicy.watches" . }}
  - name: objects.raypolicy.dev
    {{- include "raypolicy.call" (list . "/validate") | nindent 4 }}
    failurePolicy: Ignore
    rules:
      - apiGroups: [raypolicy.dev]
        apiVersions: [v1]
        resources: [raypolicies, acceleratorcatalogs, rayteampolicies]
        operations: [CREATE, UPDATE]
      - apiGroups: [raypolicy.dev]
        apiVersions: [v1]
        resources: [acceleratorcatalogs]
        operations: [DELETE]
  {{- end }}
{{- end }}
