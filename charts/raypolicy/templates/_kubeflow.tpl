{{/* The layout of the training operator's jobs, in CEL. `_ray.tpl` says what each helper gives. */}}

{{- define "raypolicy.kubeflow.templates" -}}
{{ last . }}.?spec.?{{ (first .).replicaSpecs }}.orValue({})
{{- end }}

{{/* In no fixed order, as they come from a map. */}}
{{- define "raypolicy.kubeflow.groups" -}}
[{{ include "raypolicy.kubeflow.templates" . }}].map(specs, specs.map(name, dyn({'groupName': dyn(name),
  'replicas': dyn(specs[name].?replicas.orValue(1)), 'template': dyn(specs[name].?template.orValue({}))})))[0]
{{- end }}

{{- define "raypolicy.kubeflow.submitters" }}dyn([]){{ end }}

{{- define "raypolicy.kubeflow.ownFields" -}}
[dyn({{ last . }}.?spec.?nprocPerNode.orValue('auto')), dyn({{ last . }}.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('')),
  dyn({{ last . }}.?spec.?runPolicy.?activeDeadlineSeconds.orValue(-1)), dyn({{ last . }}.?spec.?runPolicy.?ttlSecondsAfterFinished.orValue(-1)),
  dyn({{ include "raypolicy.cel.marked" "oldObject" }} ? {{ last . }}.metadata.?labels.orValue({}) : {})]
{{- end }}

{{- define "raypolicy.kubeflow.mostPods" -}}
{{ last . }}.?spec.?elasticPolicy.orValue({})
{{- end }}

{{- define "raypolicy.kubeflow.suspended" -}}
{{ last . }}.?spec.?runPolicy.?suspend.orValue(false) == true
{{- end }}

{{- define "raypolicy.kubeflow.annotationKeys" }}dyn([]){{ end }}
{{- define "raypolicy.kubeflow.groupKeys" }}['groupName', 'replicas']{{ end }}
