{{/* The file that src/api/settings/operator.ts describes. */}}
{{- define "past.operator.settings" -}}
{{- $usage := dict "metricsServer" .Values.metricsServer "agent" (pick .Values.agent "enabled" "port") }}
{{- if .Values.prometheus.url }}
{{- $_ := set $usage "prometheus" (omit .Values.prometheus "secretName") }}
{{- end }}
{{- $settings := pick .Values "logLevel" "planner" "profiles" "adoption" "capacity" "pools" }}
{{- $_ := set $settings "usage" $usage }}
{{- $_ := set $settings "namespace" .Release.Namespace }}
{{- $_ := set $settings "image" (include "past.image" .) }}
{{- $_ := set $settings "imagePullPolicy" .Values.image.pullPolicy }}
{{- $_ := set $settings "schedulerName" (include "past.schedulerName" .) }}
{{- $_ := set $settings "certManager" .Values.certManager.enabled }}
{{- if not .Values.scheduler.enabled }}
{{- $_ := set $settings "schedulerLease" .Values.scheduler.existingLease }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{- define "past.operator.rules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [past-planner]
  verbs: [list, watch, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [past-scheduler]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [past-pause]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [secrets]
  {{- if .Values.certManager.enabled }}
  resourceNames: [past-operator-tls]
  verbs: [get, list, watch]
  {{- else }}
  resourceNames: [past-ca, past-operator-tls, past-scheduler-tls, past-agent-tls]
  verbs: [get, list, watch, patch]
  {{- end }}
{{- end }}

{{- define "past.operator.clusterRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods/binding, events]
  verbs: [create]
# A pause gives waiting pods their declared requests back.
- apiGroups: [""]
  resources: [pods/resize]
  verbs: [patch]
- apiGroups: [""]
  resources: [nodes, namespaces, limitranges, resourcequotas]
  verbs: [list, watch]
- apiGroups: [past-scheduler.io]
  resources: [testruns]
  verbs: [get, list, watch, delete]
- apiGroups: [past-scheduler.io]
  resources: [testruns/status]
  verbs: [update, patch]
- apiGroups: [past-scheduler.io]
  resources: [testruns/finalizers]
  verbs: [update]
- apiGroups: [past-scheduler.io]
  resources: [testprofiles]
  verbs: [get, list, watch, create, update, patch, delete]
# These owners tell which job a pod belongs to.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [argoproj.io]
  resources: [workflows]
  verbs: [list, watch]
- apiGroups: [actions.github.com]
  resources: [ephemeralrunners]
  verbs: [list, watch]
{{- if .Values.metricsServer.enabled }}
- apiGroups: [metrics.k8s.io]
  resources: [pods, nodes]
  verbs: [list]
{{- end }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [past-scheduler]
  verbs: [get, list, watch, patch]
{{- end }}
