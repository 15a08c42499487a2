{{/* CEL for the webhooks' matchConditions. Each helper takes the CEL expression of what it looks at. */}}

{{- define "raypolicy.cel.annotations" -}}
{{ . }}.?metadata.?annotations.orValue({})
{{- end }}

{{/* Has an annotation of ours other than the record, a refresh and an opt-out. */}}
{{- define "raypolicy.cel.asks" -}}
{{ include "raypolicy.cel.annotations" . }}.exists(key,
  key.startsWith('raypolicy.dev/') && !(key in ['raypolicy.dev/applied', 'raypolicy.dev/refresh', 'raypolicy.dev/kind']) &&
  !(key.endsWith('enabled') && string({{ . }}.metadata.annotations[key]).trim().lowerAscii() == 'false'))
{{- end }}

{{/* A list of one: the cluster's spec in any Ray resource. */}}
{{- define "raypolicy.cel.cluster" -}}
[{{ . }}.?spec.orValue({})].map(spec,
  spec.?rayClusterSpec.or(spec.?rayClusterConfig).or(spec.?jobTemplate.?rayClusterSpec).or(spec.?jobTemplate.?spec.?rayClusterSpec).orValue(spec))
{{- end }}

{{/* The head's and the workers' group specs of any Ray resource. */}}
{{- define "raypolicy.cel.groups" -}}
{{ include "raypolicy.cel.cluster" . }}.map(cluster, [cluster.?headGroupSpec.orValue({})] + cluster.?workerGroupSpecs.orValue([]))[0]
{{- end }}

{{/* A job's submitter as one more group, if it has a template. Its mode stands in for a name. */}}
{{- define "raypolicy.cel.submitters" -}}
[{{ . }}.?spec.orValue({})].map(spec, spec.?jobTemplate.?spec.or(spec.?jobTemplate).orValue(spec)).filter(job, has(job.submitterPodTemplate)).map(job,
  dyn({'groupName': dyn(job.?submissionMode.orValue('')), 'template': dyn(job.submitterPodTemplate)}))
{{- end }}

{{- define "raypolicy.cel.groupsAndSubmitter" -}}
({{ include "raypolicy.cel.groups" . }} + {{ include "raypolicy.cel.submitters" . }})
{{- end }}

{{- define "raypolicy.cel.resourceAsks" -}}
({{ include "raypolicy.cel.asks" . }} ||
{{ include "raypolicy.cel.groups" . }}.exists(group, has(group.template) &&
{{ include "raypolicy.cel.asks" "group.template" }}) ||
{{ include "raypolicy.cel.submitters" . }}.exists(group,
{{ include "raypolicy.cel.annotations" "group.template" }}.exists(key, key.startsWith('raypolicy.dev/submitter.'))))
{{- end }}

{{/* The Ray resources inside an AppWrapper. */}}
{{- define "raypolicy.cel.wrapped" -}}
object.?spec.?components.orValue([]).map(part, part.?template.orValue({})).filter(inner, inner.?apiVersion.orValue('').startsWith('ray.io/'))
{{- end }}

{{/*
What the update rule in webhook/engine/workloads/update_rule.py reads: whether a job has a submitter pod, and each group's
template and labels. Where we patched a group, or will patch a stand-in's, also the fields that decide what Ray is told.
tests/cluster/test_match_conditions.py compares the two.
*/}}
{{- define "raypolicy.cel.templates" -}}
[{{ . }}.?spec.orValue({})].map(spec, [dyn(spec.?jobTemplate.?spec.or(spec.?jobTemplate).orValue(spec).?submissionMode.orValue(''))]) +
{{ include "raypolicy.cel.groupsAndSubmitter" . }}.map(group,
  [dyn(group.?groupName.orValue('')), dyn(group.?template.orValue({})), dyn(group.?labels.orValue({}))] +
  ('raypolicy.dev/applied' in group.?template.?metadata.?annotations.orValue({}) || {{ include "raypolicy.cel.isStandIn" . }}
    ? [dyn(group.?rayStartParams.orValue({})), dyn(group.?resources.orValue({})), dyn(group.?numOfHosts.orValue(1)),
      dyn({{ . }}.metadata.?annotations[?'ray.io/ippr'].orValue('')),
      dyn({{ . }}.metadata.?annotations[?'ray.io/overwrite-container-cmd'].orValue(''))]
    : []))
{{- end }}

{{/* The resource's own fields that a policy can bound and, if the stored one has a record, those that it can set. */}}
{{- define "raypolicy.cel.ownFields" -}}
{{ include "raypolicy.cel.cluster" . }}.map(cluster, [
  dyn(cluster.?enableInTreeAutoscaling.orValue(false)), dyn(cluster.?autoscalerOptions.orValue({})),
  dyn({{ . }}.?spec.?activeDeadlineSeconds.orValue(0)), dyn({{ . }}.?spec.?ttlSecondsAfterFinished.orValue(0)),
  dyn({{ . }}.?spec.?shutdownAfterJobFinishes.orValue(false)), dyn({{ . }}.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue(''))] +
  ({{ include "raypolicy.cel.marked" "oldObject" }} ? [dyn({{ . }}.metadata.?labels.orValue({})), dyn({{ . }}.?spec.?deletionStrategy.hasValue())] : []))
{{- end }}

{{/* The most pods of each group. With no maxReplicas that is its replicas, unless it autoscales. */}}
{{- define "raypolicy.cel.mostPods" -}}
{{ include "raypolicy.cel.cluster" . }}.map(cluster, cluster.?workerGroupSpecs.orValue([]).map(group, [dyn(group.?numOfHosts.orValue(1))] +
  (group.?maxReplicas.orValue(2147483647) != 2147483647 || cluster.?enableInTreeAutoscaling.orValue(false) == true
    ? [dyn(group.?maxReplicas.orValue(2147483647))] : [dyn(group.?replicas.orValue(0)), dyn(group.?minReplicas.orValue(0))])))
{{- end }}

{{/* The first object has an annotation of ours that the second has not, or not with that value. */}}
{{- define "raypolicy.cel.annotationDiffers" -}}
{{ include "raypolicy.cel.annotations" (first .) }}.exists(key, key.startsWith('raypolicy.dev/') &&
  {{ last . }}.metadata.?annotations[?key] != {{ first . }}.metadata.?annotations[?key])
{{- end }}

{{- define "raypolicy.cel.isStandIn" -}}
{{ . }}.metadata.?labels[?'relay.raypolicy.dev/role'].orValue('') == 'stand-in'
{{- end }}

{{- define "raypolicy.cel.placed" -}}
{{ . }}.metadata.?annotations[?'relay.raypolicy.dev/placed'].orValue('')
{{- end }}

{{/* An update counts too if it would turn a stand-in back into its manifest. */}}
{{/* The operator respells templates as it drops its finalizer, so an object that is being deleted never counts. */}}
{{- define "raypolicy.cel.concernsUs" -}}
request.operation == 'CREATE' ? request.kind.kind != 'AppWrapper' || size({{ include "raypolicy.cel.wrapped" . }}) > 0 : (!has(object.metadata.deletionTimestamp) && (
{{- if include "raypolicy.relays" . }}
({{ include "raypolicy.cel.isStandIn" "oldObject" }} && (
  !({{ include "raypolicy.cel.isStandIn" "object" }}) || !has(object.spec.managedBy) ||
  'kueue.x-k8s.io/queue-name' in object.metadata.labels ||
  ({{ include "raypolicy.cel.placed" "oldObject" }}.endsWith('"made":true}') &&
    {{ include "raypolicy.cel.placed" "oldObject" }} != {{ include "raypolicy.cel.placed" "object" }}) ||
  {{ include "raypolicy.cel.annotations" "oldObject" }}.exists(key,
    key.startsWith('relay.raypolicy.dev/') && !(key in {{ include "raypolicy.cel.annotations" "object" }})))) ||
{{- end }}
{{ include "raypolicy.cel.annotationDiffers" (list "object" "oldObject") }} ||
{{ include "raypolicy.cel.annotationDiffers" (list "oldObject" "object") }} ||
{{ include "raypolicy.cel.ownFields" "object" }} !=
{{ include "raypolicy.cel.ownFields" "oldObject" }} ||
{{ include "raypolicy.cel.mostPods" "object" }} !=
{{ include "raypolicy.cel.mostPods" "oldObject" }} ||
{{ include "raypolicy.cel.templates" "object" }} !=
{{ include "raypolicy.cel.templates" "oldObject" }}))
{{- end }}

{{/* A pod or template has a record, and so counts as admitted. */}}
{{- define "raypolicy.cel.marked" -}}
'raypolicy.dev/applied' in {{ include "raypolicy.cel.annotations" . }}
{{- end }}

{{/* Takes a CEL macro, exists or all, and a resource. */}}
{{- define "raypolicy.cel.templatesMarked" -}}
{{ include "raypolicy.cel.groups" (last .) }}.{{ first . }}(group, {{ include "raypolicy.cel.marked" "group.?template" }})
{{- end }}

{{/* Whether a subject, pods or resources, fails closed. Takes the root context and the subject. */}}
{{- define "raypolicy.cel.optedIn" -}}
{{- if eq (last .) "pods" -}}
{{ include "raypolicy.cel.asks" "object" }}
{{- else -}}
{{ include "raypolicy.cel.resourceAsks" "object" }} ||
{{ include "raypolicy.cel.wrapped" . }}.exists(inner, {{ include "raypolicy.cel.resourceAsks" "inner" }}) ||
(request.operation == 'UPDATE' && {{ include "raypolicy.cel.resourceAsks" "oldObject" }})
{{- if include "raypolicy.relays" (first .) }} ||
'relay.raypolicy.dev/role' in object.metadata.?labels.orValue({}) ||
(request.operation == 'UPDATE' && {{ include "raypolicy.cel.isStandIn" "oldObject" }})
{{- end }}
{{- if (first .).Values.trustedOperators }} ||
{{ include "raypolicy.cel.templatesMarked" (list "exists" "object") }} ||
(request.operation == 'UPDATE' && {{ include "raypolicy.cel.templatesMarked" (list "exists" "oldObject") }})
{{- end }}
{{- end }}
{{- end }}

{{/* A pod asks for no more than its record notes as checked. webhook/checked_sizes.py has the same in Python. */}}
{{- define "raypolicy.cel.withinCheckedSizes" -}}
object.metadata.annotations['raypolicy.dev/applied'].split('"sizes":"', 2).filter(text, !text.startsWith('{')).map(text, text.split('"', 2)[0].split(',')).all(noted,
  object.spec.containers.exists(container, container.name == noted[0] &&
    [container.?resources.?requests.orValue({}), container.?resources.?limits.orValue({})].all(side, side.all(name,
      noted.exists(entry, entry.startsWith(name + '='))
        ? noted.exists(entry, entry == name + '=' + string(side[name]) || (entry.startsWith(name + '=') && isQuantity(entry.split('=')[1]) &&
            !quantity(string(side[name])).isGreaterThan(quantity(entry.split('=')[1]))))
        : !name.contains('/') && 'kubernetes.io/limit-ranger' in object.metadata.annotations))))
{{- end }}

{{/* A trusted operator makes a pod or a cluster from admitted templates. Takes the root context and the subject. */}}
{{- define "raypolicy.cel.trusted" -}}
request.userInfo.username in {{ (first .).Values.trustedOperators | toJson }} &&
{{- if eq (last .) "pods" }}
{{ include "raypolicy.cel.marked" "object" }} && {{ include "raypolicy.cel.withinCheckedSizes" . }}
{{- else }}
request.kind.kind == 'RayCluster' && {{ include "raypolicy.cel.templatesMarked" (list "all" "object") }}
{{- end }}
{{- end }}

{{/*
An update that suspends a workload and only takes out what Kueue adds. Anyone may send one, so the test is strict:
nothing is added or changed, and no selector goes that the record names. Kueue 0.19 admits at most 18 pod sets.
*/}}
{{- define "raypolicy.cel.kueueStops" -}}
request.operation == 'UPDATE' && object.?spec.?suspend.or(object.?spec.?rayClusterConfig.?suspend).orValue(false) == true &&
!({{ include "raypolicy.cel.annotationDiffers" (list "object" "oldObject") }}) &&
!({{ include "raypolicy.cel.annotationDiffers" (list "oldObject" "object") }}) &&
['ray.io/ippr', 'ray.io/overwrite-container-cmd'].all(key, object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]) &&
{{ include "raypolicy.cel.ownFields" "object" }} == {{ include "raypolicy.cel.ownFields" "oldObject" }} &&
{{ include "raypolicy.cel.mostPods" "object" }} == {{ include "raypolicy.cel.mostPods" "oldObject" }} &&
size({{ include "raypolicy.cel.submitters" "object" }}) == size({{ include "raypolicy.cel.submitters" "oldObject" }}) &&
[{{ include "raypolicy.cel.groupsAndSubmitter" "oldObject" }}].all(stored, size(stored) <= 18 &&
{{ include "raypolicy.cel.groupsAndSubmitter" "object" }}.all(now, stored.exists(was,
  'kueue.x-k8s.io/podset' in was.?template.?metadata.?labels.orValue({}) &&
  !('kueue.x-k8s.io/podset' in now.?template.?metadata.?labels.orValue({})) &&
  ['groupName', 'labels', 'rayStartParams', 'resources', 'numOfHosts'].all(key, now[?key] == was[?key]) &&
  [now, was].all(side, side.template.spec.all(key,
    key in ['nodeSelector', 'tolerations', 'schedulingGates'] || now.template.spec[?key] == was.template.spec[?key])) &&
  now.template.spec.?tolerations.orValue([]).all(each, each in was.template.spec.?tolerations.orValue([])) &&
  [now, was].all(side, side.template.spec.?nodeSelector.orValue({}).all(key,
    now.template.spec.?nodeSelector[?key] == was.template.spec.?nodeSelector[?key] ||
    (!now.template.spec.?nodeSelector[?key].hasValue() &&
      !was.template.metadata.?annotations[?'raypolicy.dev/applied'].orValue('').contains('"nodeSelector.' + key)))) &&
  ['labels', 'annotations'].all(part, [now, was].all(side, dyn(side.template.?metadata[?part].orValue({})).all(key,
    dyn(now.template.?metadata[?part].orValue({}))[?key] == dyn(was.template.?metadata[?part].orValue({}))[?key] ||
    (!(key in dyn(now.template.?metadata[?part].orValue({}))) && (key.matches('^(kueue|autoscaling)[.]x-k8s[.]io/') ||
      [was.template.metadata.?annotations[?'raypolicy.dev/applied'].orValue('')].all(record,
        record.contains('"keysBeforeKueue"') && !key.startsWith('raypolicy.dev/') && !record.contains('"' + part + '.' + key + '"')))))))
)))
{{- end }}
