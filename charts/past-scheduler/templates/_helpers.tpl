{{/* Names are fixed, because a cluster has one installation. src/api/installation.ts has the same ones. */}}

{{- define "past.selector" -}}
app.kubernetes.io/name: past-scheduler
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "past.labels" -}}
{{- $ := index . 0 -}}
{{ include "past.selector" (index . 1) }}
app.kubernetes.io/instance: {{ $.Release.Name | quote }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes (list $ component), and a name if it is not past-COMPONENT. */}}
{{- define "past.metadata" -}}
{{ include "past.clusterMetadata" . }}
namespace: {{ (index . 0).Release.Namespace | quote }}
{{- end }}

{{- define "past.clusterMetadata" -}}
name: {{ if eq (len .) 3 }}{{ index . 2 }}{{ else }}past-{{ index . 1 }}{{ end }}
labels:
  {{- include "past.labels" . | nindent 2 }}
{{- end }}

{{- define "past.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "past.schedulerName" -}}
{{ .Values.schedulerName | default (ternary "past" "default-scheduler" .Values.scheduler.enabled) }}
{{- end }}

{{/* What every pod has. Takes (list $ values), where the values are one component's. */}}
{{- define "past.podSpec" -}}
{{- $ := index . 0 -}}
{{- $own := index . 1 -}}
enableServiceLinks: false
securityContext:
  {{- toYaml $.Values.podSecurityContext | nindent 2 }}
nodeSelector:
  {{- toYaml (merge (dict) $own.nodeSelector (dict "kubernetes.io/os" "linux")) | nindent 2 }}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $.Values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with $own.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $own.affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "past.podLabels" -}}
{{- toYaml (merge (include "past.labels" . | fromYaml) (index . 0).Values.podLabels) }}
{{- end }}

{{- define "past.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "past.selector" . | nindent 8 }}
{{- end }}

{{- define "past.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A container of PAST's own image. Takes (list $ values). */}}
{{- define "past.container" -}}
{{- $ := index . 0 -}}
image: {{ include "past.image" $ | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
resources:
  {{- toYaml (index . 1).resources | nindent 2 }}
{{ include "past.containerSecurity" . }}
{{- end }}

{{/* Naming the keys holds a pod back until the operator has filled the Secret. */}}
{{- define "past.tlsVolume" -}}
name: tls
secret:
  secretName: past-{{ . }}-tls
  items:
    - { key: ca.crt, path: ca.crt }
    - { key: tls.crt, path: tls.crt }
    - { key: tls.key, path: tls.key }
{{- end }}

{{/* Binds a role to a component's ServiceAccount. Takes (list $ component kind role), and a name if it is not past-COMPONENT. */}}
{{- define "past.binding" -}}
{{- $ := index . 0 -}}
{{- $kind := index . 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include (eq $kind "Role" | ternary "past.metadata" "past.clusterMetadata") (concat (slice . 0 2) (slice . 4)) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ index . 3 }}
subjects:
  - kind: ServiceAccount
    name: past-{{ index . 1 }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}

{{/* A component's ServiceAccount with its roles, from the templates past.COMPONENT.rules and past.COMPONENT.clusterRules. Takes (list $ component). */}}
{{- define "past.account" -}}
{{- $ := index . 0 -}}
{{- $component := index . 1 -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "past.metadata" . | nindent 2 }}
{{- range $kind, $rules := dict "Role" "rules" "ClusterRole" "clusterRules" }}
{{- with include (printf "past.%s.%s" $component $rules) $ | trim }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include (eq $kind "Role" | ternary "past.metadata" "past.clusterMetadata") (list $ $component) | nindent 2 }}
rules:
  {{- . | nindent 2 }}
---
{{ include "past.binding" (list $ $component $kind (print "past-" $component)) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ component). With one replica, a budget would only block node drains. */}}
{{- define "past.disruptionBudget" -}}
{{- if gt (int (get (index . 0).Values (index . 1)).replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "past.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "past.selector" (index . 1) | nindent 6 }}
{{- end }}
{{- end }}
