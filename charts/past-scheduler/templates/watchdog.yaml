{{- $drain := include "past.drain.manifests" . }}
{{- include "past.account" (list . "watchdog") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "past.metadata" (list . "watchdog") | nindent 2 }}
data:
  drain.yaml: |
    {{- $drain | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "past.metadata" (list . "watchdog") | nindent 2 }}
spec:
  replicas: {{ .Values.watchdog.replicas }}
  selector:
    matchLabels:
      {{- include "past.selector" "watchdog" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "past.podLabels" (list . "watchdog") | nindent 8 }}
      annotations:
        {{- toYaml (merge (dict "checksum/config" (sha256sum $drain)) .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: past-watchdog
      {{- include "past.podSpec" (list . .Values.watchdog) | nindent 6 }}
      containers:
        - {{ include "past.watchdog.container" (list . "watch") | nindent 10 | trim }}
      volumes:
        - name: config
          configMap: { name: past-watchdog }
