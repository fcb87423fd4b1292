{{- if .Values.scheduler.enabled }}
{{- $config := print (include "past.scheduler.config" .) "\n" (include "past.scheduler.extenders" .) }}
{{- include "past.account" (list . "scheduler") }}
{{- include "past.scheduler.bindings" (list . "scheduler") }}
{{- include "past.disruptionBudget" (list . "scheduler") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "past.metadata" (list . "scheduler") | nindent 2 }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "past.metadata" (list . "scheduler") | nindent 2 }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  selector:
    matchLabels:
      {{- include "past.selector" "scheduler" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "past.podLabels" (list . "scheduler") | nindent 8 }}
      annotations:
        {{- /* kube-scheduler reads its CA only at start, so a change of issuer must restart it too. */}}
        {{- toYaml (merge (dict "checksum/config" (print $config (toJson .Values.certManager) | sha256sum)) .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: past-scheduler
      {{- include "past.podSpec" (list . .Values.scheduler) | nindent 6 }}
      {{- include "past.spread" "scheduler" | nindent 6 }}
      containers:
        - {{ include "past.scheduler.container" . | nindent 10 | trim }}
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - name: config
          configMap: { name: past-scheduler }
        - {{ include "past.tlsVolume" "scheduler" | nindent 10 | trim }}
{{- else }}
# What to add to your own kube-scheduler's configuration.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "past.metadata" (list . "scheduler") | nindent 2 }}
data:
  extenders.yaml: |
    {{- include "past.scheduler.extenders" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "past.clusterMetadata" (list . "operator" "past-operator:scheduler-lease") | nindent 2 }}
  namespace: {{ .Values.scheduler.existingLease.namespace | quote }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Values.scheduler.existingLease.name | quote }}]
    verbs: [list, watch]
---
{{- $binding := include "past.binding" (list . "operator" "Role" "past-operator:scheduler-lease" "past-operator:scheduler-lease") | fromYaml }}
{{- $_ := set $binding.metadata "namespace" .Values.scheduler.existingLease.namespace }}
{{ toYaml $binding }}
{{- end }}
