{{- define "past.uninstall.pod" -}}
metadata:
  labels:
    {{- /* Not podLabels: a mesh's sidecar would keep the Job from ending. */}}
    {{- include "past.selector" "uninstall" | nindent 4 }}
spec:
  serviceAccountName: past-watchdog
  restartPolicy: Never
  {{- include "past.podSpec" (list . .Values.watchdog) | nindent 2 }}
  containers:
    - {{ include "past.watchdog.container" (list . "uninstall") | nindent 6 | trim }}
  volumes:
    - name: config
      configMap: { name: past-watchdog }
{{- end }}
{{- $pod := include "past.uninstall.pod" . }}
# Helm creates this only after an uninstall. If it exists any earlier, the hooks were applied as ordinary objects, and
# the Job below does nothing.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "past.metadata" (list . "uninstall" "past-no-hooks") | nindent 2 }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
# Puts an uninstall in order. Without it the watchdog does the same work, after Helm has returned.
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's pod cannot be changed, so kubectl apply needs a new name for each new one. */}}
  {{- include "past.metadata" (list . "uninstall" (print "past-uninstall-" (sha256sum $pod | trunc 8))) | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    {{- $pod | nindent 4 }}
