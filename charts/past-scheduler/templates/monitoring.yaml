{{- define "past.monitoring.metadata" -}}
{{- $metadata := include "past.metadata" (list . "monitoring" "past-scheduler") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- toYaml $metadata }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "past.monitoring.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "past.selector" "operator" | nindent 6 }}
  endpoints:
    - port: status
      # Some series name the namespace of the tests, which the operator's own must not replace.
      honorLabels: true
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "past.monitoring.metadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $metadata := include "past.monitoring.metadata" . | fromYaml }}
{{- $_ := merge $metadata.labels (dict "grafana_dashboard" "1") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml (set $metadata "name" "past-dashboard") | nindent 2 }}
data:
  past.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
