{{/*
The drain releases waiting pods after an uninstall, and keeps a scheduler running for them: a pod's schedulerName cannot
be changed. Whatever a manifest holds is deleted with it, so the watchdog creates these objects, from its ConfigMap.
*/}}

{{- define "past.drain.rules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [past-operator, past-watchdog]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [past-drain]
  verbs: [create, patch, delete]
{{- if .Values.scheduler.enabled }}
{{ include "past.scheduler.rules" . }}
{{- end }}
{{- end }}

{{- define "past.drain.clusterRules" -}}
- apiGroups: [""]
  resources: [pods, nodes]
  verbs: [list]
- apiGroups: [""]
  resources: [pods, pods/resize]
  verbs: [patch]
# This role owns the drain's other objects, so deleting it removes them all.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [past-drain]
  verbs: [get, delete]
{{- end }}

{{/* Takes (list $ stage). */}}
{{- define "past.watchdog.container" -}}
{{- $ := index . 0 -}}
name: {{ index . 1 }}
{{ include "past.container" (list $ $.Values.watchdog) }}
command: [node, dist/cli/main.js, watchdog, {{ index . 1 }}]
args:
  - --namespace={{ $.Release.Namespace }}
  {{- if $.Values.scheduler.enabled }}
  - --scheduler-name={{ include "past.schedulerName" $ }}
  {{- end }}
  {{- if ne (index . 1) "drain" }}
  - --drain-file=/config/drain.yaml
  - --patience={{ $.Values.watchdog.patience }}
volumeMounts:
  - { name: config, mountPath: /config, readOnly: true }
  {{- end }}
{{- end }}

{{- define "past.drain.manifests" -}}
{{- include "past.account" (list . "drain") }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- if .Values.scheduler.enabled }}
{{- include "past.scheduler.bindings" (list . "drain") }}
{{- $_ := set $annotations "past-scheduler.io/scheduler-config" (include "past.scheduler.config" .) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "past.metadata" (list . "drain") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "past.selector" "drain" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "past.podLabels" (list . "drain") | nindent 8 }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: past-drain
      {{- include "past.podSpec" (list . .Values.watchdog) | nindent 6 }}
      containers:
        - {{ include "past.watchdog.container" (list . "drain") | nindent 10 | trim }}
        {{- if .Values.scheduler.enabled }}
        - {{ include "past.scheduler.container" . | nindent 10 | trim }}
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
      volumes:
        - name: config
          downwardAPI:
            items:
              - path: config.yaml
                fieldRef: { fieldPath: "metadata.annotations['past-scheduler.io/scheduler-config']" }
        {{- end }}
{{- end }}

{{/* Kubernetes lets the watchdog grant the drain only such rights as it has itself. */}}
{{- define "past.watchdog.rules" -}}
{{ include "past.drain.rules" . }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [past-planner]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [past-drain]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: [past-drain]
  verbs: [create]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  resourceNames: [past-drain]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# For the uninstall hook.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [past-no-hooks]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [past-operator]
  verbs: [delete]
{{- end }}

{{- define "past.watchdog.clusterRules" -}}
{{ include "past.drain.clusterRules" . }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, clusterrolebindings]
  resourceNames: [past-drain, "past-drain:kube-scheduler", "past-drain:volume-scheduler"]
  verbs: [create, patch]
{{- if .Values.scheduler.enabled }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: ["system:kube-scheduler", "system:volume-scheduler"]
  verbs: [bind]
{{- end }}
# For the uninstall hook.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [past-scheduler]
  verbs: [delete]
{{- end }}
