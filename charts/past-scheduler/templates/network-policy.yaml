{{- if .Values.networkPolicy.enabled }}
# The scheduler, the watchdog and placeholders take no calls.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "past.metadata" (list . "operator" "past-default") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: past-scheduler
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "past.metadata" (list . "operator") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "past.selector" "operator" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # A control plane is not a pod that a policy could select.
    - ports: [{ port: webhook }]
    - ports: [{ port: extender }]
      {{- if .Values.scheduler.enabled }}
      from:
        {{- range list "scheduler" "operator" }}
        - podSelector:
            matchLabels:
              {{- include "past.selector" . | nindent 14 }}
        {{- end }}
      {{- end }}
    - ports: [{ port: status }]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- if .Values.agent.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "past.metadata" (list . "agent") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "past.selector" "agent" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: usage }]
      from:
        - podSelector:
            matchLabels:
              {{- include "past.selector" "operator" | nindent 14 }}
{{- end }}
{{- end }}
