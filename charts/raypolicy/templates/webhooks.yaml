{{- if .Values.enabled }}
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
    raypolicy.dev/trusted-operators: {{ .Values.trustedOperators | default list | toJson | quote }}
    {{- with include "raypolicy.families" . }}
    raypolicy.dev/families: {{ . }}
    {{- end }}
    {{- include "raypolicy.webhookAnnotations" . | nindent 4 }}
webhooks:
  {{- range $name := include "raypolicy.families" . | default "ray" | splitList "," }}
  {{- $family := get ($.Files.Get "files/families.yaml" | fromYaml) $name }}
  {{- $workloads := $family.workloads }}
  {{- /* An operator is trusted for what it makes from admitted templates, so not where only pods are patched. */}}
  {{- $trusts := and $workloads $.Values.trustedOperators }}
  {{- range $subject := empty $workloads | ternary (list "pods") (list "pods" "resources") }}
  {{- /* When all fail closed there is nothing to tell apart, and each match condition costs the API server time. */}}
  {{- $audiences := ternary (list "all") (list "opted-in" "other") $.Values.failClosed }}
  {{- /* A workload that Kueue cannot stop would keep others waiting for its quota, so that update fails open. */}}
  {{- if and $trusts (eq $subject "resources") }}{{ $audiences = append $audiences "stopped" }}{{ end }}
  {{- range $audience := $audiences }}
  - name: {{ $audience }}-{{ eq $name "ray" | ternary "" (printf "%s-" $name) }}{{ $subject }}.raypolicy.dev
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
        - key: {{ $family.pods.label }}
          operator: In
          values: [{{ join ", " $family.pods.values }}]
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
      - apiGroups: [{{ $workloads.group }}]
        apiVersions: [v1]
        resources: [{{ join ", " $workloads.resources }}]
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
          {{- include "raypolicy.cel.concernsUs" (list $ $workloads) | nindent 10 }}
    {{- end }}
      {{- if has $audience (list "opted-in" "other") }}
      - name: {{ $audience }}
        expression: |-
          {{- printf "%s(%s)" (eq $audience "other" | ternary "!" "") (include "raypolicy.cel.optedIn" (list $ $workloads $subject)) | nindent 10 }}
      {{- end }}
      {{- if $trusts }}
      {{- if or (eq $subject "pods") $workloads.madeByOperator }}
      - name: not-made-from-an-admitted-template
        expression: |-
          {{- printf "!(%s)" (include "raypolicy.cel.trusted" (list $ $workloads $subject)) | nindent 10 }}
      {{- end }}
      {{- if eq $subject "resources" }}
      - name: {{ eq $audience "stopped" | ternary "" "not-" }}stopped-by-kueue
        expression: |-
          {{- printf "%s(%s)" (eq $audience "stopped" | ternary "" "!") (include "raypolicy.cel.kueueStops" $workloads) | nindent 10 }}
      {{- end }}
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
