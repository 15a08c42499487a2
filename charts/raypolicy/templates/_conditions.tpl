{{/* CEL for the webhooks' matchConditions. Each helper takes the CEL expression of what it looks at. */}}

{{- define "raypolicy.cel.annotations" -}}
{{ . }}.?metadata.?annotations.orValue({})
{{- end }}

{{/* Has an annotation of ours other than the record and an opt-out. */}}
{{- define "raypolicy.cel.asks" -}}
{{ include "raypolicy.cel.annotations" . }}.exists(key,
  key.startsWith('raypolicy.dev/') && key != 'raypolicy.dev/applied' &&
  !(key.endsWith('enabled') && string({{ . }}.metadata.annotations[key]).trim().lowerAscii() == 'false'))
{{- end }}

{{/* The head's and the workers' group specs of any Ray resource. */}}
{{- define "raypolicy.cel.groups" -}}
[{{ . }}.?spec.orValue({})].map(spec,
  spec.?rayClusterSpec.or(spec.?rayClusterConfig).or(spec.?jobTemplate.?rayClusterSpec).orValue(spec)
).map(cluster, [cluster.?headGroupSpec.orValue({})] + cluster.?workerGroupSpecs.orValue([]))[0]
{{- end }}

{{- define "raypolicy.cel.resourceAsks" -}}
({{ include "raypolicy.cel.asks" . }} ||
{{ include "raypolicy.cel.groups" . }}.exists(group, has(group.template) &&
{{ include "raypolicy.cel.asks" "group.template" }}))
{{- end }}

{{/* Each group's template and labels and, where we patched that, the fields that tell Ray about it. */}}
{{- define "raypolicy.cel.templates" -}}
{{ include "raypolicy.cel.groups" . }}.map(group,
  [dyn(group.?groupName.orValue('')), dyn(group.?template.orValue({})), dyn(group.?labels.orValue({}))] +
  ('raypolicy.dev/applied' in group.?template.?metadata.?annotations.orValue({})
    ? [dyn(group.?rayStartParams.orValue({})), dyn(group.?resources.orValue({})), dyn(group.?numOfHosts.orValue(1))]
    : []))
{{- end }}

{{/* The first object has an annotation of ours that the second has not, or not with that value. */}}
{{- define "raypolicy.cel.annotationDiffers" -}}
{{ include "raypolicy.cel.annotations" (first .) }}.exists(key, key.startsWith('raypolicy.dev/') &&
  {{ last . }}.metadata.?annotations[?key] != {{ first . }}.metadata.?annotations[?key])
{{- end }}

{{/* The operator respells templates as it drops its finalizer, so an object that is being deleted never counts. */}}
{{- define "raypolicy.cel.concernsUs" -}}
request.operation == 'CREATE' || (!has(object.metadata.deletionTimestamp) && (
{{ include "raypolicy.cel.annotationDiffers" (list "object" "oldObject") }} ||
{{ include "raypolicy.cel.annotationDiffers" (list "oldObject" "object") }} ||
{{ include "raypolicy.cel.templates" "object" }} !=
{{ include "raypolicy.cel.templates" "oldObject" }}))
{{- end }}
